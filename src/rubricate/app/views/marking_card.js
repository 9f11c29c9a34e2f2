// The marking card. It keeps the mark in the browser, so that no key press waits for the server.
// Every event carries its answer's index, so that a mark cannot be saved on another answer.
// All text is inserted as text nodes.

const KEY_COUNT = 9;

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child));
  return element;
}

const createKey = (key) => key && createElement("kbd", { ariaHidden: "true" }, key);
const createNote = (className, text) => text && createElement("p", { className, dir: "auto" }, text);
const formatPoints = (points) => String(Math.round(points * 1000) / 1000);
const parsePoints = (text) => (text.trim() ? Number(text.replace(",", ".")) : NaN);

class MarkingCard {
  constructor(parent) {
    this.root = parent.appendChild(createElement("div", { className: "card", tabIndex: -1 }));
    document.addEventListener("keydown", this.handleKey);
  }

  update({ data, setStateValue }) {
    const { draft, ...content } = data;
    const isNewAnswer = data.token !== this.data?.token;
    // The first render may come after the user has already started on another control.
    const shouldFocus = isNewAnswer && (this.data || !document.activeElement?.matches("input"));
    const contentJson = JSON.stringify(content);
    Object.assign(this, { data, setStateValue });
    if (isNewAnswer) {
      const identical = data.similar.filter((other) => other.isIdentical);
      // The suggestion is never the initial mark: only the teacher's own draft or mark is.
      const { label = "", credits = null, included } = draft ?? data.saved ?? {};
      this.mark = { label, credits };
      this.included = new Set(included ?? identical.map((other) => other.index));
      this.isPending = false;
      this.hint = "";
    }
    if (contentJson === this.contentJson) return;
    this.contentJson = contentJson;
    const focusedId = this.root.getRootNode().activeElement?.id;
    this.render();
    if (shouldFocus) {
      this.root.focus({ preventScroll: true });
      if (this.root.getBoundingClientRect().top < 0) this.root.scrollIntoView();
    } else if (focusedId) {
      this.root.querySelector(`#${focusedId}`)?.focus();
    }
  }

  get tickableConcepts() {
    return this.data.concepts.filter((concept) => concept.points !== null);
  }

  get includedIndices() {
    return this.data.similar.map((other) => other.index).filter((i) => this.included.has(i));
  }

  sendEvent(kind, mark = this.mark) {
    if (this.isPending) return;
    // Until the next answer is on screen, further keys would apply to an answer not yet read.
    this.isPending = kind !== "draft";
    const { index, lastActionId } = this.data;
    const nonce = `${Date.now()} ${Math.random()}`;
    const included = this.includedIndices;
    this.setStateValue("event", { nonce, kind, index, lastActionId, included, ...mark });
    this.refresh();
  }

  sumCredits(credits) {
    const total = this.tickableConcepts.reduce((sum, c) => sum + c.points * (credits[c.id] ?? 0), 0);
    return Math.min(Math.max(total, 0), this.data.maxPoints);
  }

  setMark(mark) {
    if (this.isPending) return;
    this.mark = mark;
    this.hint = "";
    this.sendEvent("draft");
  }

  setCredit(concept, credit) {
    const credits = { ...this.mark.credits, [concept.id]: credit };
    this.setMark({ label: formatPoints(this.sumCredits(credits)), credits });
  }

  toggleCredit(concept, credit) {
    this.setCredit(concept, this.mark.credits?.[concept.id] === credit ? 0 : credit);
  }

  giveFullMarks() {
    const criteria = this.tickableConcepts.filter((concept) => !concept.isMisconception);
    const credits = Object.fromEntries(criteria.map((criterion) => [criterion.id, 1]));
    this.setMark({ label: formatPoints(this.data.maxPoints), credits });
  }

  toggleSimilar() {
    const indices = this.data.similar.map((other) => other.index);
    this.included = new Set(this.includedIndices.length < indices.length ? indices : []);
    this.sendEvent("draft");
  }

  saveMark() {
    const partialInput = this.root.querySelector(".partial[aria-invalid=true]");
    if (partialInput) this.hint = `${partialInput.ariaLabel} must be from 0 to ${partialInput.max}.`;
    else if (!this.mark.label.trim()) this.hint = "Give a mark first. Nothing is preselected.";
    else return this.sendEvent("save");
    this.refresh();
  }

  acceptSuggestion() {
    const { suggestion } = this.data;
    if (suggestion) this.sendEvent("save", { label: suggestion.label, credits: suggestion.credits });
  }

  getLevelKey(position) {
    const labels = this.data.levels.map(([label]) => label);
    if (labels.every((label) => /^\d$/.test(label))) return labels[position];
    return position < KEY_COUNT ? String(position + 1) : "";
  }

  // Returns false if the digit is not a shortcut, and so should be typed into the mark.
  handleDigit(digit, isHalf) {
    const { levels } = this.data;
    const level = levels.find((_, position) => this.getLevelKey(position) === digit);
    const concept = this.tickableConcepts[Number(digit) - 1];
    if (level) this.setMark({ label: level[0], credits: null });
    else if (concept) this.toggleCredit(concept, isHalf ? 0.5 : 1);
    else if (digit === "0" && this.tickableConcepts.length) this.setMark({ label: "0", credits: {} });
    return levels.length > 0 || this.tickableConcepts.length > 0;
  }

  focusMarkInput() {
    this.root.querySelector("#mark")?.focus();
    this.root.querySelector("#mark")?.select();
  }

  handleKey = (event) => {
    if (!this.root.isConnected) return document.removeEventListener("keydown", this.handleKey);
    const path = event.composedPath();
    const [target] = path;
    const isTyping = target.matches?.("textarea, input:not([type=checkbox], [type=radio])");
    const isEnter = event.key === "Enter";
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping && event.key === "Escape") return this.root.focus();
    if (isTyping && !(isEnter && path.includes(this.root))) return;
    if (isEnter && target.matches?.("button, a, summary")) return;
    if (event.key.startsWith("Arrow") && target.matches?.("input, button")) return;
    // A held key must not mark the rest of the class.
    if (event.repeat || this.isPending) return;
    const isDigit = /^\d$/.test(event.key);
    const digit = isDigit ? event.key : /^Digit(\d)$/.exec(event.code)?.[1];
    if (digit) {
      if (!this.handleDigit(digit, !isDigit && event.shiftKey)) this.focusMarkInput();
      return;
    }
    const action = {
      enter: () => this.saveMark(),
      a: () => this.acceptSuggestion(),
      f: () => this.data.maxPoints && this.giveFullMarks(),
      g: () => this.toggleSimilar(),
      m: () => this.focusMarkInput(),
      u: () => this.data.lastActionId && this.sendEvent("undo"),
      arrowright: () => this.sendEvent("skip"),
      arrowleft: () => this.data.hasPrevious && this.sendEvent("back"),
    }[event.key.toLowerCase()];
    if (action) {
      event.preventDefault();
      action();
    }
  };

  createButton(text, key, onclick, properties = {}) {
    const handleClick = () => {
      onclick();
      // Otherwise Enter would repeat this button, in place of saving.
      this.root.focus({ preventScroll: true });
    };
    const label = createElement("span", {}, text);
    return createElement("button", { onclick: handleClick, ...properties }, label, createKey(key));
  }

  renderAnswer() {
    const { segments, warnings, student, progress, question, references } = this.data;
    const pieces = segments.map(([text, kind]) =>
      kind ? createElement("mark", { className: kind }, text) : text,
    );
    return createElement(
      "section",
      { className: "reading" },
      createNote("question", question),
      createElement("p", { className: "quiet" }, createElement("b", { id: "student" }, student), ` · ${progress}`),
      createElement("div", { className: "student-answer", dir: "auto" }, ...(pieces.length ? pieces : ["(blank)"])),
      ...warnings.map((warning) => createNote("flag", warning)),
      this.renderSimilar(),
      references.length &&
        createElement(
          "details",
          { open: this.isReferenceOpen, ontoggle: (e) => (this.isReferenceOpen = e.target.open) },
          createElement("summary", {}, "Reference answer"),
          ...references.map((reference) => createNote("quiet", reference)),
        ),
    );
  }

  renderSimilar() {
    const { similar } = this.data;
    const rows = similar.map(({ index, student, text }) => {
      const onchange = ({ target }) => {
        this.included[target.checked ? "add" : "delete"](index);
        this.sendEvent("draft");
      };
      const checkbox = createElement("input", { type: "checkbox", id: `similar-${index}`, onchange });
      this.bindings.push(() => (checkbox.checked = this.included.has(index)));
      const words = createElement("span", { dir: "auto" }, text.trim() || "(blank)");
      return createElement("label", { className: "row" }, checkbox, words, createElement("small", {}, student));
    });
    return (
      rows.length &&
      createElement(
        "div",
        { className: "similar" },
        createElement(
          "div",
          { className: "bar" },
          createElement("b", {}, "Give similar answers the same mark"),
          this.createButton("All or none", "G", () => this.toggleSimilar()),
        ),
        createElement("div", { className: "scroll" }, ...rows),
      )
    );
  }

  renderConcept(concept, position) {
    const { id, description, points, quote, isDenied, isMisconception } = concept;
    const suggested = this.data.suggestion?.credits?.[id];
    const evidence = [
      suggested && `Suggested${suggested < 1 ? ` in part (${formatPoints(suggested * points)})` : ""}`,
      isDenied ? "The answer may deny this" : quote && `“${quote}”`,
    ].filter(Boolean);
    const text = createElement(
      "span",
      { dir: "auto" },
      isMisconception && createElement("i", {}, "Error: "),
      description,
      evidence.length && createElement("small", { className: "evidence" }, evidence.join(" · ")),
    );
    if (points === null) return evidence.length && createElement("div", { className: "row" }, text);
    const onchange = () => this.toggleCredit(concept, 1);
    const checkbox = createElement("input", { type: "checkbox", id: `tick-${position}`, onchange });
    const maximum = formatPoints(Math.abs(points));
    const partialInput = createElement("input", {
      className: "partial",
      id: `points-${position}`,
      inputMode: "decimal",
      placeholder: "0",
      max: maximum,
      ariaLabel: `Points for item ${position + 1}`,
      oninput: ({ target }) => {
        const value = parsePoints(target.value || "0");
        target.ariaInvalid = String(!(value >= 0 && value <= Number(maximum)));
        if (target.ariaInvalid === "false") this.setCredit(concept, value && value / Number(maximum));
      },
    });
    const key = createKey(position < KEY_COUNT && String(position + 1));
    const row = createElement(
      "div",
      { className: "row option" },
      createElement("label", {}, key, checkbox, text),
      createElement("span", { className: "points" }, points < 0 && "−", partialInput, ` / ${maximum}`),
    );
    this.bindings.push((focused) => {
      const credit = this.mark.credits?.[id] ?? 0;
      Object.assign(checkbox, { checked: credit >= 1, indeterminate: credit > 0 && credit < 1 });
      row.classList.toggle("selected", credit > 0);
      if (focused !== partialInput && partialInput.ariaInvalid !== "true") {
        partialInput.value = credit ? formatPoints(credit * Math.abs(points)) : "";
      }
    });
    return row;
  }

  renderLevel([label, description], position) {
    const onchange = () => this.setMark({ label, credits: null });
    const radio = createElement("input", { type: "radio", name: "level", id: `level-${position}`, onchange });
    const text = createElement("span", { dir: "auto" }, createElement("b", {}, label), description && ` · ${description}`);
    const row = createElement(
      "div",
      { className: "row option" },
      createElement("label", {}, createKey(this.getLevelKey(position)), radio, text),
    );
    this.bindings.push(() => row.classList.toggle("selected", (radio.checked = this.mark.label === label)));
    return row;
  }

  renderMarkInput() {
    const { maxPoints } = this.data;
    const input = createElement("input", {
      id: "mark",
      inputMode: maxPoints ? "decimal" : "text",
      autocomplete: "off",
      oninput: ({ target }) => this.setMark({ ...this.mark, label: target.value }),
    });
    const adjustment = createElement("small");
    this.bindings.push(() => {
      if (input.value !== this.mark.label) input.value = this.mark.label;
      const { label, credits } = this.mark;
      const difference = credits ? Number(formatPoints(parsePoints(label) - this.sumCredits(credits))) : 0;
      adjustment.textContent = difference ? `${difference > 0 ? "+" : ""}${difference} beyond the ticks` : "";
    });
    const label = createElement("label", {}, createElement("b", {}, "Your mark"), input, maxPoints && `/ ${formatPoints(maxPoints)}`);
    const noCredit = () => this.setMark({ label: "0", credits: {} });
    return createElement(
      "div",
      { className: "bar total" },
      createElement("div", {}, label, adjustment),
      createKey("M"),
      createElement("span", { className: "spacer" }),
      maxPoints && this.createButton("No credit", this.tickableConcepts.length ? "0" : "", noCredit),
      maxPoints && this.createButton("Full", "F", () => this.giveFullMarks()),
    );
  }

  renderChoices() {
    const { concepts, levels, suggestion, notice, lastActionId, lastAction, hasPrevious } = this.data;
    const tickable = this.tickableConcepts;
    const saveButton = this.createButton("", "Enter", () => this.saveMark(), { className: "primary" });
    const hint = createElement("p", { className: "flag", role: "alert" });
    this.bindings.push(() => {
      const count = this.includedIndices.length + 1;
      saveButton.firstChild.textContent = count > 1 ? `Save for ${count} answers` : "Save and go on";
      hint.textContent = this.hint || this.data.error;
      hint.hidden = !hint.textContent;
    });
    const evidenceRows = concepts.filter((c) => c.points === null).map((c) => this.renderConcept(c)).filter(Boolean);
    return createElement(
      "section",
      { className: "choices" },
      suggestion &&
        createElement(
          "div",
          { className: "suggestion" },
          createElement(
            "div",
            { className: "bar" },
            createElement("span", {}, "The grader suggests ", createElement("b", {}, suggestion.text), createElement("small", {}, ` ${suggestion.certainty}`)),
            this.createButton("Accept", "A", () => this.acceptSuggestion()),
          ),
          createNote("quiet", suggestion.reason && `Check it: ${suggestion.reason}`),
        ),
      ...tickable.map((concept, position) => this.renderConcept(concept, position)),
      ...levels.map((level, position) => this.renderLevel(level, position)),
      !levels.length && this.renderMarkInput(),
      hint,
      createElement(
        "div",
        { className: "bar actions" },
        saveButton,
        this.createButton("Back", "←", () => this.sendEvent("back"), { disabled: !hasPrevious }),
        this.createButton("Skip", "→", () => this.sendEvent("skip")),
        this.createButton("Undo", "U", () => this.sendEvent("undo"), { disabled: !lastActionId, title: lastAction }),
      ),
      createElement("p", { className: "quiet notice", role: "status" }, notice),
      tickable.length && createNote("quiet keyboard", "Shift with a number gives half credit."),
      evidenceRows.length && createElement("div", { className: "found" }, createElement("b", {}, "Found in the answer"), ...evidenceRows),
    );
  }

  render() {
    this.bindings = [];
    this.root.replaceChildren(this.renderAnswer(), this.renderChoices());
    this.root.dataset.index = this.data.index;
    this.refresh();
  }

  refresh() {
    this.root.ariaBusy = String(this.isPending);
    const focused = this.root.getRootNode().activeElement;
    this.bindings.forEach((updateElement) => updateElement(focused));
  }
}

export default function renderComponent(component) {
  component.parentElement.markingCard ??= new MarkingCard(component.parentElement);
  component.parentElement.markingCard.update(component);
}
