// The list of steps. Those that changed nothing are folded away until asked for.
import { $, fill, h, plural, reveal, soft } from "passlens/dom";
import { numbersMark } from "passlens/panels/numbers";

export class Steps {
  // A pipeline starts open: its passes are what the user came to see.
  constructor(summary, onChoose, expanded) {
    this.top = summary.steps;
    this.onChoose = onChoose;
    const flat = (steps) => steps.flatMap((step) => [step, ...flat(step.children)]);
    this.all = flat(this.top);
    this.byPath = new Map(this.all.map((step) => [step.path, step]));
    this.expanded = expanded ?? new Set(this.all.filter((step) => step.is_pipeline).map((step) => step.path));
  }

  #isQuiet(step) {
    return step.status === "unchanged" && !step.findings.length && !step.explained && !step.comparison;
  }

  // In the order listed.
  visible(current, steps = this.top) {
    const leadsTo = (step) => `${current}.`.startsWith(`${step.path}.`);
    return steps
      .filter((step) => $("unchanged").checked || !this.#isQuiet(step) || leadsTo(step))
      .flatMap((step) => {
        const isOpen = this.expanded.has(step.path) || (leadsTo(step) && step.path !== current);
        return [step, ...(isOpen ? this.visible(current, step.children) : [])];
      });
  }

  neighbour(current, direction, onlyChanging = false) {
    const steps = this.visible(current).filter((step) => !onlyChanging || step.path === current || !["unchanged", "skipped"].includes(step.status));
    return steps[steps.findIndex((step) => step.path === current) + direction];
  }

  render(current) {
    const visible = this.visible(current);
    let module = "";
    const rows = visible.flatMap((step, index) => {
      const begins = step.module && step.module !== module;
      module = step.module || module;
      const row = this.#row(step, current, visible[index + 1]?.path.startsWith(`${step.path}.`));
      return begins ? [h("li", { className: "module" }, module), row] : [row];
    });
    fill($("steps"), rows);
    const quiet = this.all.filter((step) => this.#isQuiet(step)).length;
    $("unchanged-label").hidden = !quiet;
    $("unchanged-label").lastChild.textContent = `Show ${plural(quiet, "unchanged step")}`;
    reveal($("pipeline-steps"));
  }

  #row(step, current, isOpen) {
    const toggle = (event) => {
      event.stopPropagation();
      this.expanded[isOpen ? "delete" : "add"](step.path);
      if (isOpen && current.startsWith(`${step.path}.`)) this.onChoose(step.path);
      else this.render(current);
    };
    const hasChildren = step.children.some((child) => $("unchanged").checked || !this.#isQuiet(child));
    const titles = [...new Set(step.findings.map((finding) => finding.title))];
    return h(
      "li",
      {
        className: `step ${step.status}`,
        style: `padding-left:${0.6 + 0.9 * (step.path.split(".").length - 1)}rem`,
        title: step.unrecorded ? `${plural(step.unrecorded, "inner pass call")} on scratch or TIR modules, not recorded` : "",
        "data-step": step.path,
        "aria-current": step.path === current,
        tabIndex: 0,
        onclick: () => this.onChoose(step.path),
        onkeydown: ({ key, target }) => void (key === "Enter" && target.matches("li") && this.onChoose(step.path)),
      },
      soft(step.path),
      h("b", { title: step.name }, step.name),
      hasChildren ? h("button", { onclick: toggle, "aria-label": "Nested passes", "aria-expanded": Boolean(isOpen) }, isOpen ? "▾" : "▸") : h("span"),
      h("small", null, step.summary),
      step.numbers && numbersMark(step.numbers),
      titles.map((title) => h("small", { className: "bad" }, `! ${title}`)),
    );
  }
}
