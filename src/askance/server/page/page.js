const byId = (id) => document.getElementById(id);
const SAID = { holds: "seen", unsure: "not sure", false: "not seen" };
const SEVERITY = ["holds", "unsure", "false"];
const server = fetch("health").then((response) => response.json());
let photo = null;
let pending = new AbortController();

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function announce(text) {
  byId("status").textContent = text;
}

function clearResult() {
  pending.abort();
  pending = new AbortController();
  byId("premises").hidden = byId("examples").hidden = true;
}

function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error("That file cannot be read."));
    reader.readAsDataURL(blob);
  });
}

async function choose(file) {
  if (!file) return;
  clearResult();
  photo = dataUrl(file);
  byId("preview").src = await photo;
  announce("Photo ready. Now ask a question.");
  byId("question").focus();
}

async function call(path, options) {
  const headers = { "Content-Type": "application/json", "X-Askance-Key": byId("key").value };
  const response = await fetch(path, { headers, signal: pending.signal, ...options });
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

// Each letter takes the status of the simplest premise that covers it.
function markedQuestion(question, premises) {
  const runs = [];
  Array.from(question).forEach((letter, index) => {
    const covering = premises.filter(({ span }) => span[0] <= index && index < span[1]);
    covering.sort((a, b) => a.order - b.order || SEVERITY.indexOf(b.status) - SEVERITY.indexOf(a.status));
    const status = covering[0]?.status;
    if (runs.length && runs.at(-1).status === status) runs.at(-1).text += letter;
    else runs.push({ status, text: letter });
  });
  return runs.map(({ status, text }) => (status ? element("mark", { className: status }, text) : text));
}

async function example({ image, answer }, index) {
  const src = await dataUrl(await (await call(`.${image}`)).blob());
  return element("li", {}, element("img", { src, alt: `Look-alike photo ${index + 1}` }), answer);
}

async function show(question, result) {
  const note = result.message.startsWith("I found nothing wrong") ? "" : result.message;
  announce(result.answer === null ? note : `Answer: ${result.answer.replace(/\.$/, "")}. ${note}`);
  byId("marked").replaceChildren(...markedQuestion(question, result.premises));
  const lines = result.premises.map((p) => `${p.text}: ${SAID[p.status]} (${Math.round(100 * p.probability)}%)`);
  byId("premise-list").replaceChildren(...lines.map((line) => element("li", {}, line)));
  byId("premises").hidden = !lines.length;
  const examples = await Promise.all((result.counterexamples ?? []).map(example));
  byId("example-list").replaceChildren(...examples);
  byId("examples").hidden = !examples.length;
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  if (!photo) {
    announce("Choose a photo first.");
    byId("photo").focus();
    return;
  }
  clearResult();
  announce("Looking…");
  const question = byId("question").value;
  try {
    const body = JSON.stringify({ image: await photo, question });
    const response = await call((await server).library ? "explain" : "ask", { method: "POST", body });
    await show(question, await response.json());
  } catch (error) {
    if (error.name !== "AbortError") announce(error.message);
  }
});

// Browsers cannot show every format that the server reads.
byId("preview").addEventListener("load", () => (byId("preview").hidden = false));
byId("preview").addEventListener("error", () => (byId("preview").hidden = true));
byId("photo").addEventListener("change", (event) => choose(event.target.files[0]));
document.addEventListener("paste", (event) => choose(event.clipboardData.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
});
server.then(({ needs_key }) => (byId("key-field").hidden = !needs_key));
