/** Approvals and questions. They stay above the prompt until answered, and never take the focus. */

import { acceptLabel, choosableHunks } from "../src/shared/labels";
import type { OpenApproval, OpenRequest } from "../src/shared/messages";
import type { Answer, Change, Hunk, Question } from "../src/shared/protocol";
import { block, button, element, isPlainEnter, post } from "./dom";

import { describeArguments } from "./transcript/toolCall";

// A click aimed at what was here a moment ago must not answer what is here now.
const ARMING_MS = 500;

export class Cards {
  readonly node = element("div", { className: "cards", ariaLive: "polite" });
  private shown?: { requestId: string; card: HTMLFieldSetElement };
  private readonly more = block("more");

  constructor(private readonly returnFocus: () => void) {}

  /** Shows the first request. One at a time, so that no button moves under the pointer. */
  update([request, ...others]: OpenRequest[]): void {
    if (request?.requestId !== this.shown?.requestId) {
      const hadFocus = document.hasFocus() && this.node.contains(document.activeElement);
      this.shown = request && { requestId: request.requestId, card: createCard(request) };
      this.node.replaceChildren(...(this.shown ? [this.shown.card, this.more] : []));
      if (hadFocus) this.returnFocus();
    }
    this.more.textContent = others.length > 0 ? `${others.length} more waiting` : "";
    if (request && this.shown && "changes" in request) showChoice(this.shown.card, request);
  }

  /** Focuses the card itself, where no key answers it. Says whether there is one. */
  focus(): boolean {
    this.shown?.card.focus();
    return Boolean(this.shown);
  }
}

function createCard(request: OpenRequest): HTMLFieldSetElement {
  const respond = (answer: Answer): void =>
    post({ type: "respond", requestId: request.requestId, answer });
  const [body, actions] =
    "changes" in request ? approvalParts(request, respond) : questionParts(request, respond);
  const controls = element("fieldset", { className: "controls", disabled: true }, ...actions);
  setTimeout(() => (controls.disabled = false), ARMING_MS);
  const ariaLabel = "changes" in request ? "Approval" : "Question";
  return element("fieldset", { className: "card", tabIndex: -1, ariaLabel }, body, controls);
}

type Parts = [body: HTMLElement, actions: HTMLElement[]];

function approvalParts(approval: OpenApproval, respond: (answer: Answer) => void): Parts {
  const { requestId, command, changes, options, unsavedFiles } = approval;
  const isEdit = changes.length > 0;
  const detail = command ?? (isEdit ? "" : describeArguments(approval.toolArgs));
  const body = block(
    "body",
    block("heading", headingOf(approval)),
    detail && element("pre", { className: "command" }, detail),
    ...changes.map((change, index) => changeRow(requestId, change, index)),
    ...choosableHunks(approval).map((hunk) => hunkRow(approval, hunk)),
    unsavedFiles.length > 0 &&
      block("notice warning", `It will not see the unsaved edits in ${unsavedFiles.join(", ")}.`),
    block("why", approval.reason),
    ...options.map(({ title, detail }) => detail && block("why", `${title}: ${detail}`)),
  );
  const choose = (option: string): void => respond({ option, reason: reason.value });
  const reason = textInput(`Or say why not, then Enter`, () => choose("deny"));
  const buttons = options.map(({ id, title }) => button(title, () => choose(id), id));
  return [body, [block("buttons", ...buttons), reason]];
}

function headingOf({ command, changes, title, toolName }: OpenApproval): string {
  if (command !== null) return "Run this command?";
  return changes.length > 0 ? "Make this edit?" : title || toolName;
}

function changeRow(requestId: string, { path, kind, hunks }: Change, change: number): HTMLElement {
  const link = button(path, () => post({ type: "showDiff", requestId, change }), "link");
  link.title = "Show the diff";
  return block(
    "change",
    link,
    kind !== "edit" && (kind === "create" ? "new file" : "deleted"),
    counts(hunks),
  );
}

function hunkRow({ requestId, changes }: OpenApproval, hunk: Hunk): HTMLElement {
  const onchange = (): void => post({ type: "toggleHunk", requestId, index: hunk.index });
  const [text, start] =
    hunk.newLines > 0 ? [changes[0]?.after, hunk.newStart] : [changes[0]?.before, hunk.oldStart];
  const firstLine = text?.split("\n", start + 1)[start]?.trim();
  return element(
    "label",
    { className: "hunk" },
    element("input", { type: "checkbox", value: String(hunk.index), onchange }),
    element("span", { className: "line" }, `Line ${hunk.newStart + 1}`),
    element("code", {}, firstLine),
    counts([hunk]),
  );
}

function counts(hunks: Hunk[]): HTMLElement {
  const total = (side: "newLines" | "oldLines"): number =>
    hunks.reduce((sum, hunk) => sum + hunk[side], 0);
  return element(
    "span",
    { className: "counts" },
    element("ins", {}, `+${total("newLines")}`),
    element("del", {}, `−${total("oldLines")}`),
  );
}

/** Hunks can be chosen in the diff view too, so the card follows the extension's list. */
function showChoice(card: HTMLElement, approval: OpenApproval): void {
  const boxes = [...card.querySelectorAll<HTMLInputElement>(".hunk input")];
  for (const box of boxes) box.checked = !approval.rejected.includes(Number(box.value));
  for (const yes of card.querySelectorAll<HTMLButtonElement>(".buttons > :not(.deny)")) {
    yes.disabled = boxes.length > 0 && boxes.every((box) => !box.checked);
  }
  card.querySelector(".allow")?.replaceChildren(acceptLabel(approval));
}

function questionParts(
  { question, choices, kind, detail }: Question,
  respond: (answer: Answer) => void,
): Parts {
  // A plan is the answer just above.
  const more = detail && kind !== "plan" && element("pre", {}, detail);
  const buttons = (choices ?? []).map((answer) => button(answer, () => respond({ answer })));
  const actions: HTMLElement[] = [block("choices", ...buttons)];
  if (kind === "question") {
    const own = textInput(
      `${buttons.length > 0 ? "Or type" : "Type"} an answer, then Enter`,
      () => {
        if (own.value.trim()) respond({ answer: own.value });
      },
    );
    actions.push(own);
  }
  return [block("body", block("heading", question), more), actions];
}

function textInput(placeholder: string, submit: () => void): HTMLInputElement {
  const onkeydown = (event: KeyboardEvent): void => {
    if (isPlainEnter(event)) submit();
  };
  return element("input", { type: "text", placeholder, ariaLabel: placeholder, onkeydown });
}
