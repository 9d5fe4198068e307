// Measurements of the page in the browser. Each returns a list of problems.
window.measure = {
  all: (selector) => [...document.querySelectorAll(selector)],

  // Given an address, it first puts that page's article in place of this one's. Loading each takes far longer.
  async run(names, address) {
    if (address) {
      const other = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
      for (const image of other.images) image.src = new URL(image.getAttribute("src"), address);
      document.documentElement.lang = other.documentElement.lang;
      document.documentElement.classList.add("no-js"); // for the theme's script has not seen these tables
      document.querySelector("article").replaceWith(other.querySelector("article"));
      await Promise.allSettled([...document.images].map((image) => image.decode()));
    }
    for (const fold of this.all("article > details, .requests > details:first-of-type")) fold.open = true;
    return (await Promise.all(names.map((name) => this[name]()))).flat();
  },

  pageWidth() {
    return document.documentElement.scrollWidth > window.innerWidth ? ["the page scrolls sideways"] : [];
  },

  codeWidth() {
    const wide = this.all("article pre > code").filter((code) => code.scrollWidth > code.clientWidth + 1);
    return wide.map((code) => `code scrolls sideways: ${code.textContent.slice(0, 40).trim()}`);
  },

  // A listing may not be made to fit by wrapping the lines of a chapter's script.
  listingLines() {
    const rows = (code) => {
      const style = getComputedStyle(code);
      return (code.clientHeight - 2 * parseFloat(style.paddingTop)) / parseFloat(style.lineHeight);
    };
    const inOneFont = (code) => !/[^\0-\u2fff]/.test(code.textContent); // Chinese makes a row taller
    const listings = this.all(".highlight:has(+ .lines) code").filter(inOneFont);
    const wrapped = listings.filter((code) => rows(code) > code.textContent.split("\n").length - 0.5);
    return wrapped.map((code) => `a listing's lines wrap: ${code.textContent.slice(0, 40).trim()}`);
  },

  async diagrams() {
    const problems = [];
    for (const image of this.all("article img")) {
      const svg = await (await fetch(image.src)).text();
      const sizes = [...svg.matchAll(/font(?:-size)?[=:] ?"?([\d.]+)/g)].map((found) => Number(found[1]));
      const smallest = (Math.min(...sizes) * image.clientWidth) / svg.match(/viewBox="\S+ \S+ (\S+)/)?.[1];
      if (!image.naturalWidth) problems.push(`${image.src} is not drawn`);
      else if (!(smallest >= 10)) problems.push(`${image.src} has text of ${smallest.toFixed(1)} pixels`);
    }
    return problems;
  },

  brokenKeys() {
    const problems = [];
    for (const code of this.all("article :not(pre) > code").filter((code) => code.getClientRects().length > 1)) {
      for (const key of code.firstChild.textContent.matchAll(/(?<![\w.])\w[\w.]{1,33}(?![\w.])/g)) {
        const range = new Range();
        range.setStart(code.firstChild, key.index);
        range.setEnd(code.firstChild, key.index + key[0].length);
        const rows = new Set([...range.getClientRects()].filter((box) => box.width).map((box) => box.top));
        if (rows.size > 1) problems.push(`${key[0]} breaks in the middle`);
      }
    }
    return problems;
  },

  // Every line's number is drawn by the line's own element.
  lineNumbers() {
    const lines = this.all("article [id^=L]");
    const number = (line) => getComputedStyle(line, "::before").content;
    const drawn = (line) => number(line) === `"${line.id.slice(1)}"` && getComputedStyle(line).display === "block";
    return lines.length && lines.every(drawn) ? [] : ["the line numbers are not beside their lines"];
  },

  // By WCAG's formula, with translucent colours laid over what is behind them.
  contrast() {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const paint = (colour, opacity) => {
      Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    };
    const luminance = () => {
      const linear = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => (c <= 10 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4));
      return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
    };
    const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    const problems = new Map();
    for (const element of this.all("body *").filter((one) => hasText(one) && one.checkVisibility({ opacityProperty: true }))) {
      const styles = [];
      for (let at = element; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
      paint("white", 1);
      for (const style of styles) paint(style.backgroundColor, 1);
      const behind = luminance();
      paint(styles.at(-1).color, styles.reduce((opacity, style) => opacity * style.opacity, 1));
      const ratio = Math.max(behind / luminance(), luminance() / behind);
      if (ratio < 4.5) problems.set(`<${element.localName} class="${element.className}">`, ratio);
    }
    return [...problems].map(([element, ratio]) => `${element} has a contrast of ${ratio.toFixed(2)}:1`);
  },
};
