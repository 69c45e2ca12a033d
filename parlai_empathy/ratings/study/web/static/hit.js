(function () {
  const query = new URLSearchParams(location.search);
  const assignment = query.get("assignmentId");
  const consent = document.querySelector("[name=consent]");
  const items = document.getElementById("items");
  const form = consent.form;
  // Mechanical Turk cannot keep a worker from two HITs with the same contexts, so the
  // browser remembers. Where storage is blocked, the import excludes the repeats.
  const seenKey = ["seen", items.dataset.contexts, query.get("workerId")].join(":");
  const remembered = (use) => { try { return use(localStorage); } catch (error) { return null; } };
  const seenIn = remembered((storage) => storage.getItem(seenKey));

  function block(reason) {
    const notice = document.getElementById("blocked");
    notice.textContent = reason;
    notice.hidden = false;
    consent.disabled = true;
    if (form) form.addEventListener("submit", (event) => event.preventDefault());
  }

  if (form && form.elements.assignmentId && assignment) form.elements.assignmentId.value = assignment;
  if (assignment === "ASSIGNMENT_ID_NOT_AVAILABLE") block("Accept the HIT to begin.");
  else if (seenIn && seenIn !== assignment) {
    block("You have seen these conversations in another HIT. Please return this one.");
  }
  consent.addEventListener("change", () => {
    items.hidden = !consent.checked;
    if (assignment) remembered((storage) => storage.setItem(seenKey, assignment));
  });
})();
