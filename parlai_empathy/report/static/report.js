"use strict";

const PAGE_SIZE = 10;

// Everything from a run enters the page as a text node, never as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function answer(name, text, className) {
  const body = text
    ? element("p", "", text)
    : element("p", "note", text === null ? "not covered" : "empty");
  return element("div", className, element("b", "", name), body);
}

// The stylesheet writes the speaker's name before the line.
function line(text, speaker) {
  const node = element("p", "", text);
  if (speaker) node.dataset.speaker = speaker;
  return node;
}

function card(row, runs) {
  const heading = [row.emotion, row.id].filter(Boolean).join(" · ");
  return element(
    "article",
    "",
    element("p", "note", heading),
    element("div", "context", ...row.context.map((text, index) => line(text, row.speakers[index]))),
    element(
      "div",
      "answers",
      ...row.references.map((text) => answer("reference", text, "gold")),
      ...row.replies.map((text, index) => answer(runs[index], text, "reply")),
    ),
  );
}

function start(viewer) {
  const find = (selector) => viewer.querySelector(selector);
  const { runs, rows } = JSON.parse(find("script").textContent);
  const texts = rows.map((row) =>
    [row.id, row.emotion, ...row.context, ...row.references, ...row.replies].join("\n").toLowerCase(),
  );
  let found = rows;

  function show(first) {
    const page = found.slice(first, first + PAGE_SIZE);
    find(".examples").replaceChildren(...page.map((row) => card(row, runs)));
    find(".count").textContent = page.length
      ? `${first + 1} to ${first + page.length} of ${found.length.toLocaleString("en")}`
      : "Nothing found";
    find(".previous").disabled = first === 0;
    find(".next").disabled = first + PAGE_SIZE >= found.length;
    find(".previous").onclick = () => show(first - PAGE_SIZE);
    find(".next").onclick = () => show(first + PAGE_SIZE);
  }

  find("input").addEventListener("input", (event) => {
    const query = event.target.value.trim().toLowerCase();
    found = rows.filter((_, index) => texts[index].includes(query));
    show(0);
  });
  show(0);
}

document.querySelectorAll(".viewer").forEach(start);
