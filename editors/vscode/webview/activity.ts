import type { ChatEvent } from "../src/shared/protocol";
import { element } from "./dom";

const SILENCE_MS = 5000;
const TICK_MS = 1000;

/** Says that something is under way, and for how long the model has been silent. */
export class Activity {
  // A screen reader must not count along.
  private readonly silence = element("span", { ariaHidden: "true" });
  readonly node = element("div", { className: "activity", role: "status" });
  private doing = "";
  /** Unset while it is not the model that is awaited. */
  private heardAt?: number;

  constructor() {
    setInterval(() => this.count(), TICK_MS);
  }

  show(doing: string): void {
    if (doing !== this.doing) this.node.replaceChildren(...(doing ? [doing, this.silence] : []));
    this.doing = doing;
  }

  follow({ type }: ChatEvent): void {
    if (["stepBegin", "textDelta", "thinkingDelta"].includes(type)) this.heardAt = Date.now();
    else if (["turnBegin", "toolBegin", "turnEnd"].includes(type)) this.heardAt = undefined;
    if (this.silence.firstChild) this.count();
  }

  private count(): void {
    const waited = Date.now() - (this.heardAt ?? Date.now());
    const words = ` · no word from the model for ${Math.floor(waited / 1000)} s`;
    this.silence.textContent = waited < SILENCE_MS ? "" : words;
  }
}
