// Keeps the operator's marks, and saves them as the table that `askance calibrate` reads.
const { name, columns, rows } = JSON.parse(document.getElementById("table").textContent);
const FAIR = columns.indexOf("fair");
const BYTE_ORDER_MARK = "\uFEFF"; // Excel needs it to read UTF-8
const groups = [...document.querySelectorAll("fieldset")]; // in the order of the rows
const progress = document.getElementById("progress");
const next = document.getElementById("next");
const saved = document.getElementById("saved");
const command = document.getElementById("command");
const commandPattern = command.textContent;
let unsaved = false;

const mark = (group) => group.querySelector(":checked")?.value ?? "";
const unmarked = () => groups.filter((group) => !mark(group));
const doubts = (count) => `${count} ${count === 1 ? "doubt" : "doubts"}`;

function showProgress() {
  const left = unmarked().length;
  progress.textContent = left ? `${doubts(left)} to mark` : "Every doubt is marked";
  next.hidden = !left;
}

// The cells arrive already escaped against formulas.
function csv() {
  const marked = rows.map((row, n) => row.with(FAIR, mark(groups[n])));
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  return BYTE_ORDER_MARK + [columns, ...marked].map((row) => row.map(quoted).join(",") + "\r\n").join("");
}

function save() {
  // A browser would rename a second file of the same name, and the command would then read the first.
  const time = new Date().toISOString().replace(/\.\d+Z|[-:]/g, "");
  const link = document.createElement("a");
  link.download = name.replace(".csv", `-${time}.csv`);
  link.href = URL.createObjectURL(new Blob([csv()], { type: "text/csv" }));
  link.click();
  unsaved = false;

  const left = unmarked().length;
  const outcome = left ? `It still has ${doubts(left)} to mark, so calibrate will refuse it.` : "Now run:";
  saved.textContent = `Saved as ${link.download} in your downloads. ${outcome}`;
  command.textContent = commandPattern.replace(name, link.download);
  command.hidden = left > 0;
  saved.focus();
}

document.addEventListener("change", () => {
  unsaved = true;
  saved.textContent = "Save the table to get its command.";
  command.hidden = true;
  showProgress();
});
next.addEventListener("click", () => {
  const [group] = unmarked();
  group.closest("li").scrollIntoView();
  group.querySelector("input").focus();
});
document.getElementById("save").addEventListener("click", save);
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", showProgress); // by then, a browser has restored any marks from before a reload
