// The pages work without this. It counts down, and sends a chat message without a reload.
for (const clock of document.querySelectorAll("[data-seconds]")) {
  const end = Date.now() + 1000 * clock.dataset.seconds;
  setInterval(() => {
    const left = Math.max(0, Math.ceil((end - Date.now()) / 1000));
    clock.textContent = Math.floor(left / 60) + ":" + String(left % 60).padStart(2, "0");
  }, 250);
}

const form = document.getElementById("chats");
for (const section of form ? form.querySelectorAll("section") : []) {
  const part = (selector, within = section) => within.querySelector(selector);
  const box = part("[name=text]"), button = part("button"), news = part(".news");
  let isWaiting = false;

  function paragraph(style, text) {
    return Object.assign(document.createElement("p"), { className: style, textContent: text });
  }

  function update(page, fresh) {
    const log = part(".log");
    log.append(...[...part(".log", fresh).children].slice(log.children.length));
    part("[name=position]").value = part("[name=position]", fresh).value;
    part(".missing").textContent = part(".missing", fresh).textContent;
    part(".box").hidden = part(".box", fresh).hidden;
    const answers = page.getElementById("answers");
    if (answers && !document.getElementById("answers")) form.append(answers);
  }

  // Gives the element that says why the message did not go through, if it did not.
  async function post(text) {
    const item = part("[name=item]", form).value, position = part("[name=position]").value;
    const body = new URLSearchParams({ item, side: button.value, position, text });
    const response = await fetch(location.href, { method: "POST", body, headers: { Accept: "text/html" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const fresh = page.getElementById(section.id);
    if (fresh && page.querySelector("[name=item]").value === item) {
      update(page, fresh);
      if (response.ok) return null;
    }
    const problem = document.createElement("div");
    problem.append(...page.querySelectorAll("main [role=alert], main a.button"));
    if (!problem.children.length) throw new Error("not a page of the study");
    return problem;
  }

  async function send(event) {
    event.preventDefault();
    const text = box.value;
    box.focus();
    if (isWaiting || !text.trim()) return;
    isWaiting = true;
    box.value = "";
    news.replaceChildren(paragraph("said right", text), paragraph("quiet", "The chatbot is writing\u2026"));
    const problem = await post(text).catch(() => {
      const notice = paragraph("notice", "The study could not be reached. Please send your message again.");
      notice.setAttribute("role", "alert");
      return notice;
    });
    news.replaceChildren(...(problem ? [problem] : []));
    if (problem) box.value = box.value ? text + " " + box.value : text;
    if (document.activeElement === box) box.scrollIntoView({ block: "nearest" });
    isWaiting = false;
  }

  button.addEventListener("click", send);
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) send(event);
  });
}
