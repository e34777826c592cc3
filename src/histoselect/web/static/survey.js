import { $, call, guarded, make, swatch } from "./common.js";

const AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"];
const ACCURACY = ["Very inaccurate", "Inaccurate", "Neutral", "Accurate", "Very accurate"];
const TITLES = { segmentation: ["Slide", "Tissue map"], selection: ["Before selection: a random sample", "After selection"] };
let current = null;

function show({ item, done, total }) {
  current = item;
  $("welcome").hidden = true;
  $("item").hidden = !item;
  $("finished").hidden = Boolean(item);
  $("count").textContent = `${$("rater").value}: ${done} of ${total} rated`;
  Object.assign($("progress"), { hidden: false, value: done / total });
  if (!item) return;

  $("pictures").replaceChildren(...item.pictures.map((name, side) => {
    const [src, title] = [`/api/pictures/${name}`, TITLES[item.kind][side]];
    return make("figure", {}, make("h2", {}, title), make("a", { href: src, target: "_blank" }, make("img", { src, alt: title })));
  }));
  const facts = { "Question: ": item.question, "Reference answer: ": item.reference, "Answer given: ": item.answer };
  $("context").replaceChildren(
    ...(item.legend ?? []).map(({ name, colour }) => make("span", {}, swatch(colour), name)),
    ...Object.entries(facts).filter(([, text]) => text).map(([label, text]) => make("p", {}, make("b", {}, label), text)),
  );
  $("questions").replaceChildren(...Object.entries(item.questions).map(([name, text]) => {
    const points = (item.kind === "segmentation" ? ACCURACY : AGREEMENT).map((label, i) =>
      make("label", {}, make("input", { type: "radio", name, value: i + 1, required: true }), ` ${i + 1} ${label}`));
    return make("fieldset", {}, make("legend", {}, `${name}. ${text}`), ...points);
  }));
  $("questions").querySelector("input").focus({ preventScroll: true });
}

$("welcome").onsubmit = guarded(async (event) => {
  event.preventDefault();
  show(await call(`next?rater=${encodeURIComponent($("rater").value)}`));
});
$("item").onsubmit = guarded(async (event) => {
  event.preventDefault();
  const scores = Object.fromEntries([...new FormData($("item"))].map(([name, score]) => [name, Number(score)]));
  show(await call("ratings", { rater: $("rater").value, item: current.id, scores }));
});
document.onkeydown = (event) => {
  if (!current || !/^[1-5]$/.test(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  const sets = [...$("questions").children];
  const set = sets.find((fields) => !fields.querySelector(":checked")) ?? event.target.closest("fieldset") ?? sets.at(-1);
  Object.assign(set.elements[event.key - 1], { checked: true }).focus();
};
