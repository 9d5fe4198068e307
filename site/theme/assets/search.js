// The search, in place of the theme's worker. The theme's reads `--yes` as "without yes", and cannot find a
// Chinese word unless a dictionary cut the text at the same places. This one looks for the text as it is typed.

const [SETUP, READY, QUERY, RESULT] = [0, 1, 2, 3]; // the theme's messages
const IN_CHINESE = new URLSearchParams(location.search).get("language") === "zh-CN";
const ENTITIES = { "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'", "&amp;": "&" };
const FILLER = /^(how|what|do|does|is|i|a|an|the|to|如何|怎么|怎样|什么|是|的|吗)$/i;
const TEASER_CHARS = 200;

let index, sections;

function plain(html) {
  const text = html.replace(/<\/?code>/g, "").replace(/<[^>]*>/g, " ");
  return text.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity).replace(/\s+/g, " ").trim();
}

function escaped(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

function read(doc) {
  const prose = plain(doc.text.replace(/<pre>.*?<\/pre>/gs, ""));
  const page = doc.location.split("#")[0];
  return { location: doc.location, page, title: plain(doc.title), text: plain(doc.text), prose };
}

// A term in Latin letters must start a word: "cron" is in "cron_jobs", and not in "acronym".
function pattern(term) {
  return (/^[a-z\d]/i.test(term) ? "(?<![a-z\\d])" : "") + term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

// `curator.stale_days` has two words, and so has 撤销记忆.
function words(query) {
  const found = [...new Intl.Segmenter("zh", { granularity: "word" }).segment(query.replaceAll(".", " "))];
  return found.filter((word) => word.isWordLike).map((word) => word.segment);
}

// A heading counts most, then prose, then code. A section that lacks a term scores 0.
function score(section, terms) {
  const count = (text, term) => text.match(term)?.length ?? 0;
  const scores = terms.map((term) => {
    const inTitle = count(section.title, term) ? (section.location === section.page ? 20 : 6) : 0;
    return inTitle + 2 * Math.log1p(count(section.prose, term)) + Math.log1p(count(section.text, term));
  });
  return scores.includes(0) ? 0 : scores.reduce((sum, one) => sum + one, 0);
}

function shown(section, score, anyTerm) {
  const piece = (part, n) => (n % 2 ? `<mark>${escaped(part)}</mark>` : escaped(part));
  const marked = (text) => text.split(anyTerm).map(piece).join("");
  const text = section.prose.search(anyTerm) < 0 ? section.text : section.prose;
  const start = Math.max(0, text.search(anyTerm) - TEASER_CHARS / 4);
  const teaser = (start ? "…" : "") + text.slice(start, start + TEASER_CHARS) + (text[start + TEASER_CHARS] ? "…" : "");
  return { location: section.location, title: marked(section.title), text: `<p>${marked(teaser)}</p>`, score, terms: {} };
}

// One list for each page, best first. The theme needs the page itself to be in its list.
function find(typed, inChinese) {
  const terms = typed.map((term) => new RegExp(pattern(term), "gi"));
  const anyTerm = new RegExp(`(${typed.map(pattern).join("|")})`, "i");
  const inLanguage = sections.filter((one) => one.location.startsWith("zh/") === inChinese);
  const scored = inLanguage.map((one) => [one, score(one, terms)]);
  const pages = new Map();
  for (const [section, points] of scored.sort((a, b) => b[1] - a[1])) {
    if (points && !pages.has(section.page)) pages.set(section.page, []);
    if (points || section.location === section.page) pages.get(section.page)?.push(shown(section, points, anyTerm));
  }
  const total = (found) => found.reduce((sum, one, rank) => sum + one.score / (rank + 1), 0);
  return [...pages.values()].sort((a, b) => total(b) - total(a));
}

// The whole query, then its words; in the page's language, then in the other.
function search(query) {
  sections ??= index.map(read);
  const typed = query.replace(/["`“”]/g, " ").split(/\s+/).filter(Boolean);
  for (const inChinese of [IN_CHINESE, !IN_CHINESE]) {
    for (const all of [typed, words(query)]) {
      const terms = all.every((term) => FILLER.test(term)) ? all : all.filter((term) => !FILLER.test(term));
      const found = terms.length ? find(terms, inChinese) : [];
      if (found.length) return found;
    }
  }
  return [];
}

addEventListener("message", ({ data: { type, data } }) => {
  if (type === SETUP) {
    index = data.docs;
    postMessage({ type: READY });
  } else if (type === QUERY) {
    postMessage({ type: RESULT, data: { items: data.trim() ? search(data) : [] } });
  }
});
