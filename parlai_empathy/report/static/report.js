"use strict";

const EXAMPLES_A_PAGE = 10;
const CONVERSATIONS_A_PAGE = 3;

// Everything from a run enters the page as a text node, never as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function behaviours(marks) {
  return marks.map(([label, sentence]) =>
    element("div", "shown", element("span", "mark", label), sentence && element("q", "", sentence)),
  );
}

// As an image, a task's SVG can run no script and load nothing.
function figure(picture) {
  if (!picture) return [];
  const image = element("img", "");
  image.src = `data:image/svg+xml,${encodeURIComponent(picture.svg)}`;
  image.alt = picture.title;
  const lines = picture.caption.map((text) => element("div", "", text));
  return [element("figure", "", image, element("figcaption", "note", ...lines))];
}

function answer(name, text, className, marks = [], picture = null) {
  const body = text
    ? element("p", "", text)
    : element("p", "note", text === null ? "not covered" : "empty");
  return element("div", className, element("b", "", name), body, ...behaviours(marks), ...figure(picture));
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
      row.pictures ? "answers pictured" : "answers",
      ...row.references.map((text, index) => answer("reference", text, "gold", [], row.pictures?.[index])),
      ...row.replies.map((text, index) =>
        answer(runs[index], text, "reply", row.marks?.[index], row.pictures?.[row.references.length + index]),
      ),
    ),
  );
}

function chat(name, messages) {
  if (!messages) return answer(name, null, "chat");
  const said = messages.map(({ speaker, text, marks }) =>
    element("div", speaker.toLowerCase(), line(text, speaker), ...behaviours(marks)),
  );
  return element("div", "chat", element("b", "", name), ...said);
}

function conversation(row, runs) {
  const chats = row.chats.map((messages, index) => chat(runs[index], messages));
  return element("article", "", element("p", "note", row.id), element("div", "answers chats", ...chats));
}

// Phones type curly quote marks, and tokenised replies have "that ' s" or "do n't".
function folded(text) {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[‘’ʼ′`]/g, "'")
    .replace(/[“”„]/g, '"')
    .replace(/[^\S\n]+/g, " ")
    .replace(/ ?' ?(?=(s|t|m|d|re|ve|ll)\b)/g, "'")
    .replace(/ n't\b/g, "n't");
}

// Each word, and each phrase in double quotes. One that is still being typed has no closing mark.
function searchTerms(query) {
  return [...folded(query).matchAll(/"([^"]*)"?|\S+/g)].map(([word, phrase]) => phrase ?? word);
}

function searchedText(row) {
  const messages = (row.chats ?? []).flat().filter(Boolean);
  const said = messages.map(({ text, marks }) => [text, marks]);
  const captions = (row.pictures ?? []).map((picture) => picture?.caption);
  const parts = [row.id, row.emotion, row.context, row.references, row.replies, row.marks, said, captions];
  return folded(parts.flat(Infinity).join("\n"));
}

function start(viewer) {
  const find = (selector) => viewer.querySelector(selector);
  const { runs, rows, whole, pictures } = JSON.parse(find("script").textContent);
  for (const row of rows) row.pictures &&= row.pictures.map((number) => pictures[number]);
  const [draw, pageSize] = whole ? [conversation, CONVERSATIONS_A_PAGE] : [card, EXAMPLES_A_PAGE];
  const texts = rows.map(searchedText);
  let found = rows;

  function show(first) {
    const page = found.slice(first, first + pageSize);
    find(".examples").replaceChildren(...page.map((row) => draw(row, runs)));
    find(".count").textContent = page.length
      ? `${first + 1} to ${first + page.length} of ${found.length.toLocaleString("en")}`
      : "Nothing found";
    find(".previous").disabled = first === 0;
    find(".next").disabled = first + pageSize >= found.length;
    find(".previous").onclick = () => show(first - pageSize);
    find(".next").onclick = () => show(first + pageSize);
  }

  find("input").addEventListener("input", (event) => {
    const terms = searchTerms(event.target.value);
    found = rows.filter((_, index) => terms.every((term) => texts[index].includes(term)));
    show(0);
  });
  show(0);
}

document.querySelectorAll(".viewer").forEach(start);
