import { $, call, guarded, make, showError, swatch } from "./common.js";
import { Stage } from "./stage.js";

const POLL_MS = 150;
const STRIP_LENGTH = 100;
const catalogue = await call("slides");
const stage = (window.stage = new Stage(catalogue.ramp));
const layers = [...document.getElementsByName("layer")];
let region = null;
let turn = 0; // raised by each slide and question, so that late news of an earlier one is dropped

async function openSlide() {
  const [number, mine] = [$("slides").value, ++turn];
  stage.close();
  showAnswer(null);
  showMap(null);
  showBusy(null);
  await setRegion(null);
  $("facts").textContent = "";
  const slide = await call(`slides/${number}`);
  if (mine !== turn) return;
  const [, , width, height] = slide.bounds;
  const scale = slide.mpp ? `${slide.mpp.toPrecision(3)} µm/px` : "no scale";
  $("facts").textContent = `${width.toLocaleString("en")} × ${height.toLocaleString("en")} px · ${scale}`;
  stage.open(number, slide);
  await follow(await call(`slides/${number}/index`, {}), mine);
}

async function ask() {
  const choices = $("choices").hidden ? [] : $("choices").value.split("\n").filter((line) => line.trim());
  const started = await call(`slides/${$("slides").value}/questions`, { question: $("question").value, choices, region });
  showAnswer(null);
  $("examples").hidden = true;
  await follow(started, ++turn);
}

async function follow({ job }, mine) {
  let shown = "null false";
  try {
    while (mine === turn) {
      const status = await call(`jobs/${job}`);
      const state = `${JSON.stringify(status.answer)} ${status.done}`;
      const map = state !== shown && (await call(`jobs/${job}/map`));
      if (mine !== turn) return;
      if (map) showMap(map);
      if (state !== shown && status.answer) showAnswer(status.answer, job, map);
      shown = state;
      if (status.error) showError(new Error(status.error));
      if (status.done) return;
      showBusy(status.task);
      await new Promise((resume) => setTimeout(resume, POLL_MS));
    }
  } finally {
    if (mine === turn) showBusy(null);
  }
}

function showBusy(task) {
  $("busy").hidden = !task;
  if (!task) return;
  const [[name, done, total], [label, bar]] = [task, $("busy").children];
  label.textContent = total ? `${name}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : `${name}…`;
  total ? (bar.value = done / total) : bar.removeAttribute("value");
}

function showMap(map) {
  stage.setMap(map);
  for (const input of layers.slice(1)) input.disabled = !map?.[input.value];
  if (layers.some((input) => input.checked && input.disabled)) layers[0].checked = true;
  showLayer();
}

function showLayer(only = null) {
  const layer = layers.find((input) => input.checked).value;
  stage.paint(layer, only);
  $("legend").hidden = layer === "none";
  if (layer === "relevance") $("legend").replaceChildren("least", make("i", { className: "ramp" }), "most");
  if (layer !== "groups") return;
  const entries = stage.map.classes.map(({ name, colour, present }, number) => {
    const onclick = () => {
      showLayer(only === number ? null : number);
      $("legend").children[number].focus();
    };
    const properties = { hidden: !present, title: "Show this tissue alone", ariaPressed: String(only === number), onclick };
    return make("button", properties, swatch(colour), name);
  });
  $("legend").replaceChildren(...entries);
}

function showAnswer(answer, job, map) {
  Object.assign(stage, { evidence: answer?.evidence ?? [], current: -1 }).draw();
  $("answer").hidden = !answer;
  $("examples").hidden = Boolean(answer);
  $("evidence").hidden = !stage.evidence.length;
  if (!answer) return;
  const { total, encoded } = answer.patches;
  const [provisional, declined] = [encoded < total, answer.status === "declined"];
  $("verdict").className = `notice ${provisional ? "provisional" : declined ? "declined" : ""}`;
  $("asked").textContent = answer.question;
  $("text").textContent = declined ? `Declined. ${answer.reason}` : answer.answer;
  $("text").className = $("text").textContent.length > 60 ? "long" : "";
  $("standing").textContent = [
    provisional && `Provisional, from ${Math.round((100 * encoded) / total)}% of the patches`,
    answer.confidence !== null && `Language model's confidence ${Math.round(100 * answer.confidence)}%`,
  ].filter(Boolean).join(" · ");
  $("rationale").textContent = answer.rationale;
  $("notes").textContent = answer.notes.join(" ");
  $("report").href = `/api/jobs/${job}/report.html`;
  $("geojson").href = `/api/jobs/${job}/evidence.geojson`;

  const colourOf = (name) => map.classes.find((tissue) => tissue.name === name).colour;
  const rows = answer.groups.toSorted((a, b) => b.rate - a.rate).map((group) => {
    const standing = group.name === "unfamiliar" ? "" : { none: "stray labels", doubtful: "doubtful" }[group.finding];
    const remark = make("span", { className: "quiet" }, ` ${standing || (group.includes && `with ${group.includes}`)}`);
    const figures = [group.area_mm2.toFixed(2), group.rate.toFixed(2), String(group.selected)];
    const name = make("td", {}, swatch(colourOf(group.name)), group.name, remark);
    return make("tr", {}, name, ...figures.map((text) => make("td", {}, text)));
  });
  $("groups").hidden = !rows.length;
  $("groups").tBodies[0].replaceChildren(...rows);
  const cards = stage.evidence.slice(0, STRIP_LENGTH).map(({ x, y, size, group, score }, rank) => {
    const src = `/api/slides/${$("slides").value}/patch.jpg?x=${x}&y=${y}&size=${size}`;
    const caption = [make("b", {}, `${rank + 1}`), ` · score ${score.toFixed(2)}`, make("br"), group];
    return make("button", { onclick: () => visit(rank) }, make("img", { loading: "lazy", src, alt: "" }), ...caption);
  });
  $("evidence").replaceChildren(...cards);
  if (document.activeElement === $("question") && $("question").value.trim() === answer.question) $("question").blur();
}

function visit(rank) {
  const cards = [...$("evidence").children];
  cards.forEach((card, i) => (card.ariaPressed = String(i === rank)));
  cards[rank]?.focus();
  stage.flyTo(rank);
}

async function setRegion(shapes) {
  region = null;
  stage.rings = [];
  setDrawing(false);
  const rings = shapes ? await call("outlines", { region: shapes }) : [];
  region = shapes;
  Object.assign(stage, { rings }).draw();
  setDrawing(false);
}

function setDrawing(on) {
  const polygon = (ring) => (ring.length > 2 ? { type: "Polygon", coordinates: [[...ring, ring[0]]] } : null);
  stage.lasso(on ? guarded((ring) => setRegion(polygon(ring))) : null);
  stage.draw();
  $("draw").ariaPressed = String(on);
  $("region").hidden = !on && !region;
  $("region-text").textContent = on ? "Drag around the tissue to ask about." : "Asking about the outlined region only.";
}

$("model").textContent = catalogue.model;
$("slides").append(...catalogue.slides.map((name, value) => make("option", { value }, name)));
$("slides").onchange = guarded(openSlide);
$("ask").onsubmit = guarded((event) => (event.preventDefault(), ask()));
$("question").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey) event.preventDefault(), $("ask").requestSubmit();
};
for (const example of $("examples").querySelectorAll("button")) {
  example.onclick = () => (($("question").value = example.textContent), $("ask").requestSubmit());
}
$("with-choices").onclick = () => ($("with-choices").ariaPressed = String(!($("choices").hidden = !$("choices").hidden)));
$("draw").onclick = () => setDrawing($("draw").ariaPressed !== "true");
$("clear").onclick = guarded(() => setRegion(null));
$("load").onclick = () => $("file").click();
$("file").onchange = guarded(async () => {
  const shapes = await new Response($("file").files[0]).json().catch(() => null);
  $("file").value = "";
  if (!shapes) throw new Error("That file is not GeoJSON; export the annotations from QuPath as GeoJSON.");
  await setRegion(shapes);
});
$("boxes").onchange = () => stage.draw();
for (const input of layers) input.onchange = () => showLayer();
document.onkeydown = (event) => {
  if (event.target.matches("textarea, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const count = $("evidence").hidden ? 0 : $("evidence").children.length;
  if (step && count && !event.target.closest("#slide, [type=radio]")) visit(Math.max(0, Math.min(count - 1, stage.current + step)));
  else if (event.key === "Escape") visit(-1), setDrawing(false);
  else if (event.key === "/") $("question").select();
  else return;
  event.preventDefault();
};
guarded(openSlide)();
