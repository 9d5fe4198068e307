// On a source page, ?to=40#L12 marks lines 12 to 40.
{
  const first = Number(location.hash.match(/^#L(\d+)$/)?.[1]);
  const last = Number(new URLSearchParams(location.search).get("to") ?? first);
  for (const line of document.querySelectorAll("[data-line]")) {
    line.classList.toggle("marked", first <= line.dataset.line && line.dataset.line <= last);
  }
}
