// Inside an LMS's frame: keeps the login's secret in this browser, and later fetches it back.
"use strict";
const form = document.querySelector("form");
const { key, secret, next, target, origin } = form.dataset;

// LTI platform storage. Resolves to null if the platform's page does not answer.
function askPlatform(subject, value) {
  return new Promise((resolve) => {
    const message_id = crypto.randomUUID();
    addEventListener("message", ({ data, origin: sender }) => {
      if (sender === origin && data?.subject === `${subject}.response` && data.message_id === message_id) {
        resolve(data.error ? null : data);
      }
    });
    setTimeout(resolve, 3000, null);
    (target === "_parent" ? parent : parent.frames[target]).postMessage({ subject, message_id, key, value }, origin);
  }).catch(() => null);
}

async function login() {
  if (document.cookie.includes(secret) || (target && (await askPlatform("lti.put_data", secret)))) {
    location.replace(next);
  } else {
    document.querySelector("#working").hidden = true;
    document.querySelector("#blocked").hidden = false;
  }
}

async function launch() {
  const value = (await askPlatform("lti.get_data"))?.value ?? "";
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "secret", value }));
  form.submit();
}

secret ? login() : launch();
