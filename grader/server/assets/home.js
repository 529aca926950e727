// Uploads a dropped or chosen file, and opens its report as soon as there is one.
"use strict";
const { session } = document.querySelector(".service").dataset; // empty unless this frame has no cookies
const headers = { Accept: "application/json", ...(session && { Authorization: `Bearer ${session}` }) };
const form = document.querySelector("#upload");
const outcome = document.querySelector("#outcome");
let latest = 0; // only the last upload may take over the page

function visit(url) {
  if (!session) return location.assign(url);
  const post = Object.assign(document.createElement("form"), { method: "post", action: url });
  post.append(Object.assign(document.createElement("input"), { type: "hidden", name: "session", value: session }));
  document.body.appendChild(post).submit();
}

function say(text, tone = "") {
  Object.assign(document.querySelector("#progress") ?? {}, { textContent: text, className: `notice ${tone}`, hidden: false });
}

async function showWhenGraded(address, turn) {
  const { pathname, search } = new URL(address, location.href);
  for (let pause_ms = 100; turn === latest; pause_ms = Math.min(2 * pause_ms, 3000)) {
    try {
      const answer = await fetch(`${pathname}${search || "?"}&wait=20`, { headers });
      const done = answer.ok ? (await answer.json()).state !== "queued" : answer.status < 500;
      if (done && turn === latest) return visit(pathname + search);
    } catch {
      // The service is restarting. It has the upload.
    }
    await new Promise((resolve) => setTimeout(resolve, pause_ms));
  }
}

async function upload(files) {
  if (files.length !== 1) return say("Drop one file. To hand in several, zip them.", "bad");
  const [file] = files;
  if (file.size > Number(form.dataset.limit)) return say(form.dataset.tooLarge, "bad");
  const turn = ++latest;
  const body = new FormData(form);
  body.set("file", file);
  form.elements.file.value = ""; // so that choosing the same file again is a change
  say(`Uploading ${file.name}…`);
  const answer = await fetch(form.action, { method: "POST", headers, body }).catch(() => null);
  const result = await answer?.json().catch(() => null);
  if (answer?.status !== 202 || !result) {
    const status = answer ? ` (HTTP ${answer.status})` : "";
    const advice = "Check your connection and that it is a file, not a folder, then try again.";
    return say(result?.error ?? `${file.name} was not received${status}. ${advice}`, "bad");
  }
  say(`${file.name} is stored. Grading…`);
  await showWhenGraded(result.url, turn);
}

if (form) {
  form.elements.file.addEventListener("change", ({ target }) => target.files.length && upload([...target.files]));
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      event.preventDefault();
      form.classList.toggle("dragging", name === "dragover");
      if (name === "drop" && event.dataTransfer.files.length) upload([...event.dataTransfer.files]);
    });
  }
}
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='/']");
  if (link && session) {
    event.preventDefault();
    visit(link.href);
  }
});
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(1000 * time.dataset.seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
}
if (outcome?.dataset.state === "queued") showWhenGraded(outcome.dataset.url, latest);
