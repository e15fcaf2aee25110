import { usage, visible } from "../../src/shared/labels";
import type { Status } from "../../src/shared/protocol";
import { Completions } from "./completions";
import { block, button, commandButton, element, host, isPlainEnter, post } from "../dom";

/** The prompt, with what goes along with it and what will answer it. */
export class Composer {
  private readonly input = element("textarea", { ariaLabel: "Prompt", rows: 2 });
  readonly completions = new Completions(this.input);
  private readonly queue = block("queue");
  private readonly context = button("", () => this.setAttached(!this.attached), "chip");
  private readonly mode = commandButton("", "pickMode", "quiet mode");
  private readonly model = commandButton("", "pickModel", "quiet model");
  private readonly usage = block("usage");
  private readonly stop = commandButton("Stop", "stop", "stop");
  readonly node = element(
    "footer",
    {},
    this.queue,
    this.completions.node,
    block(
      "box",
      this.input,
      block(
        "row",
        this.context,
        this.stop,
        button("Send", () => this.send(), "primary"),
      ),
    ),
    block("row status", this.mode, this.model, this.usage),
  );

  private attached = true;
  private busy = false;
  private history: string[] = [];
  /** Prompts sent during a turn, which enter it at its next step. */
  private queued: string[] = [];

  constructor() {
    this.input.value = host.getState()?.draft ?? "";
    this.input.addEventListener("input", () => host.setState({ draft: this.input.value }));
    this.input.addEventListener("keydown", (event) => {
      if (this.completions.handle(event) || this.handle(event)) event.preventDefault();
    });
    this.mode.title = "Choose the mode";
    this.model.title = "Choose the model";
    this.stop.title = "Stop (Escape)";
    this.showContext();
    this.showStatus();
  }

  focus(): void {
    this.input.focus();
  }

  showContext(label?: string): void {
    this.context.hidden = !label;
    this.context.textContent = visible(label ?? "");
    this.setAttached(this.attached || Boolean(label?.includes(":")));
  }

  showStatus(status?: Status): void {
    this.busy = Boolean(status?.running.length);
    this.stop.hidden = !this.busy;
    this.input.placeholder = this.busy
      ? "Add to the running turn"
      : "Ask or instruct. @ for files, / for commands";
    this.mode.hidden = this.model.hidden = !status;
    if (!this.busy) this.showQueue([]);
    if (!status) return;
    this.mode.textContent = `${status.mode} mode`;
    this.model.textContent = status.model ?? "no model";
    this.usage.textContent = usage(status);
    this.usage.title = `${status.contextTokens.toLocaleString()} of ${status.maxTokens.toLocaleString()} tokens`;
  }

  /** A prompt has entered the conversation. */
  entered(prompt: string): void {
    this.history = [...this.history.filter((earlier) => earlier !== prompt), prompt];
    this.showQueue(this.queued.filter((waiting) => !prompt.includes(waiting)));
  }

  /** A prompt could not be sent, so it goes back in the box. */
  giveBack(prompt: string): void {
    this.showQueue(this.queued.filter((waiting) => waiting !== prompt));
    this.setText([prompt, this.input.value].filter(Boolean).join("\n"));
  }

  private handle(event: KeyboardEvent): boolean {
    if (isPlainEnter(event)) this.send();
    else if (event.key === "Escape" && this.busy && !event.isComposing) this.stop.click();
    else if (event.key === "ArrowUp") return this.recall(-1);
    else if (event.key === "ArrowDown") return this.recall(1);
    else return false;
    return true;
  }

  /** Steps through earlier prompts, but never over a draft. */
  private recall(step: -1 | 1): boolean {
    const { value, selectionStart } = this.input;
    const position = value ? this.history.indexOf(value) : this.history.length;
    const beyond = step < 0 ? value.slice(0, selectionStart) : value.slice(selectionStart);
    if (position < 0 || position + step < 0 || beyond.includes("\n")) return false;
    this.setText(this.history[position + step] ?? "");
    return true;
  }

  private send(): void {
    const prompt = this.input.value.trim();
    if (!prompt) return;
    post({ type: "send", prompt, withContext: this.attached });
    if (this.busy) this.showQueue([...this.queued, prompt]);
    this.setText("");
    this.focus();
  }

  private setText(text: string): void {
    this.input.value = text;
    this.input.dispatchEvent(new Event("input"));
  }

  private setAttached(attached: boolean): void {
    this.attached = attached;
    this.context.ariaPressed = String(attached);
    this.context.title = attached
      ? "Goes with the prompt. Click to leave it out"
      : "Left out. Click to send it along";
  }

  private showQueue(queued: string[]): void {
    this.queued = queued;
    this.queue.replaceChildren(...queued.map((prompt) => block("queued", `Queued: ${prompt}`)));
  }
}
