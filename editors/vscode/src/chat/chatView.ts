import * as vscode from "vscode";
import type { Proposals } from "../diffs/proposals";
import type { BackgroundFiles } from "../editor/backgroundFiles";
import { currentContext, currentContextLabel, textEditor } from "../editor/context";
import type { Server } from "../server/server";
import {
  type Attachment,
  type Attention,
  type Draft,
  type FromPage,
  type OpenRequest,
  PAGE_COMMANDS,
  type ToPage,
} from "../shared/messages";
import type { ChatEvent, Completion } from "../shared/protocol";
import type { Conversation } from "./conversation";
import { locate, openPlace } from "./places";
import * as prompts from "./prompts";
import type { Requests } from "./requests";

const VIEW = "chimera-lsp.chat";
const GATHER_MS = 50;

/** The sidebar view: carries messages between the chat page and the rest of the extension. */
export class ChatView implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private ready = false;
  private attention: Attention = "elsewhere";
  private hadKeyboardAtRequest = false;
  private readonly whenReady: ToPage[] = [];
  /** What went with each queued prompt, by its text: the server gives back only that. */
  private readonly carried = new Map<string, Attachment[]>();
  private contextLabel?: string;
  private readonly gathered: ChatEvent[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly conversation: Conversation,
    private readonly requests: Requests,
    private readonly proposals: Proposals,
    private readonly files: BackgroundFiles,
  ) {
    const webviewOptions = { retainContextWhenHidden: true };
    context.subscriptions.push(
      vscode.window.registerWebviewViewProvider(VIEW, this, { webviewOptions }),
      vscode.window.onDidChangeActiveTextEditor(() => this.postContext()),
      vscode.window.onDidChangeTextEditorSelection(() => this.postContext()),
    );
    server.onChange(() => this.postStatus());
    server.onNotice(() => this.reveal());
    conversation.onEvents((update) => {
      if (update.replace) this.post({ type: "events", ...update });
      else this.gather(update.events);
      if (!update.replace && update.events[0]?.type === "turnBegin") this.reveal();
    });
    requests.onChange(() => this.postRequests());
    requests.onComeUp((request) => void this.present(request).catch(server.report));
    conversation.onGiveBack((texts) => this.giveBack(texts));
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const dist = vscode.Uri.joinPath(this.context.extensionUri, "dist");
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    view.webview.onDidReceiveMessage((message: FromPage) => {
      this.receive(message).catch(this.server.report);
    });
    view.onDidDispose(() => {
      this.view = undefined;
      this.ready = false;
      this.attention = "elsewhere";
    });
    view.webview.html = page(view.webview, dist);
  }

  /** Brings the chat into sight, and leaves the keyboard where it is. */
  reveal(): void {
    if (this.view?.visible) return;
    void vscode.commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
  }

  async focus(target: "prompt" | "request"): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.postWhenReady({ type: "focus", target });
  }

  /** The keyboard left for a request's diff. It comes back, if it was here when that came up. */
  async regainKeyboardAfter(answer: () => Promise<unknown>): Promise<void> {
    const comesBack = this.hadKeyboardAtRequest;
    // The next request can come up before the page has said so.
    if (comesBack && this.attention === "elsewhere") this.attention = "writing";
    await answer();
    if (comesBack) await this.focus("prompt");
  }

  addToBox(draft: Draft): void {
    this.reveal();
    this.postWhenReady({ type: "addToBox", draft });
  }

  private async present(request: OpenRequest): Promise<void> {
    const { attention } = this;
    this.hadKeyboardAtRequest = attention !== "elsewhere";
    this.reveal();
    if (!("changes" in request)) return;
    // VS Code cannot open its diff of several files without giving it the keyboard.
    if (attention === "watching" && request.changes.length > 1) {
      await this.proposals.show(request.requestId);
      await this.focus("prompt");
      this.proposals.view.redrawLinks();
    } else {
      await this.proposals.offer(request.requestId, attention === "elsewhere");
    }
  }

  private async receive(message: FromPage): Promise<void> {
    switch (message.type) {
      case "ready":
        this.fill();
        return;
      case "attention":
        this.attention = message.attention;
        return;
      case "send":
        return this.send(message.draft, message.withContext);
      case "withdraw":
        return this.withdraw(message.promptId, message.toEdit);
      case "complete":
        return this.complete(message.prefix);
      case "respond":
        return this.unlessTaken({ text: message.typed ?? "" }, () =>
          this.requests.respond(message.requestId, message.answer),
        );
      case "toggle":
        this.requests.toggle(message.requestId, message.file, message.hunk);
        return;
      case "showDiff":
        return this.proposals.show(message.requestId, message.file);
      case "locate": {
        const places = await locate(this.server, message.names).catch(() => []);
        const found = message.names.filter((_, index) => places[index]);
        this.post({ type: "located", batch: message.batch, found });
        return;
      }
      case "open":
        return openPlace(this.server, this.files, message.name);
      case "insertCode":
        return prompts.insert(message.code);
      case "applyCode":
        return prompts.apply(this.server, message.code, message.language);
      case "command":
        if (!PAGE_COMMANDS.includes(message.name)) return;
        return vscode.commands.executeCommand(`chimera-lsp.${message.name}`, message.target);
    }
  }

  private send(draft: Draft, withContext: boolean): Promise<void> {
    const attached = draft.attachments?.map(({ item }) => item) ?? [];
    const context = [...(withContext ? currentContext() : []), ...attached];
    if (this.server.isWorking) this.carried.set(draft.text, draft.attachments ?? []);
    return this.unlessTaken(draft, () =>
      this.server.execute("run", { prompt: draft.text, context }),
    );
  }

  /** What the server does not take goes back in the box. */
  private async unlessTaken(draft: Draft, deliver: () => Promise<unknown>): Promise<void> {
    let isTaken = false;
    try {
      isTaken = Boolean(await deliver());
    } finally {
      if (!isTaken && draft.text) this.addToBox(draft);
    }
  }

  private async withdraw(promptId: string, toEdit: boolean): Promise<void> {
    const argument = { ...this.server.inView, promptId };
    const draft = await this.server.execute<Draft | null>("queue.withdraw", argument);
    if (!draft) this.server.notice("That prompt has already gone to the model.");
    else if (toEdit) this.giveBack([draft.text]);
  }

  private giveBack(texts: string[]): void {
    const attachments = texts.flatMap((text) => this.carried.get(text) ?? []);
    for (const text of texts) this.carried.delete(text);
    this.addToBox({ text: texts.join("\n"), attachments });
  }

  private async complete(prefix: string): Promise<void> {
    if (this.server.state.kind !== "running") return;
    const items = await this.server.execute<Completion[]>("complete", { prefix });
    this.post({ type: "completions", prefix, items });
  }

  private fill(): void {
    this.ready = true;
    this.contextLabel = undefined;
    this.post({ type: "events", events: this.conversation.events, replace: true });
    this.postStatus();
    this.postRequests();
    this.postContext();
    for (const message of this.whenReady.splice(0)) this.post(message);
  }

  private postStatus(): void {
    const { state, status, isWorking } = this.server;
    this.post({ type: "status", server: state, status, isWorking });
  }

  private postRequests(): void {
    const requests = this.requests.all;
    this.post({ type: "requests", requests });
    const tooltip = requests.length > 0 ? "Waiting for your answer" : "";
    if (this.view) this.view.badge = { value: requests.length, tooltip };
  }

  private postContext(): void {
    const label = currentContextLabel();
    const isSelection = textEditor()?.selection.isEmpty === false;
    if (label !== this.contextLabel) this.post({ type: "context", label, isSelection });
    this.contextLabel = label;
  }

  /** Each message to the page passes through the thread that answers the editor's keys. */
  private gather(events: ChatEvent[]): void {
    this.gathered.push(...events);
    if (this.timer === undefined) this.sendGatheredInTurns();
  }

  private sendGatheredInTurns(): void {
    const busy = this.gathered.length > 0;
    this.timer = busy ? setTimeout(() => this.sendGatheredInTurns(), GATHER_MS) : undefined;
    this.sendGathered();
  }

  private sendGathered(): void {
    const events = this.gathered.splice(0);
    if (events.length > 0) this.post({ type: "events", events });
  }

  private postWhenReady(message: ToPage): void {
    if (this.ready) this.post(message);
    else this.whenReady.push(message);
  }

  private post(message: ToPage): void {
    this.sendGathered();
    if (this.ready) void this.view?.webview.postMessage(message);
  }
}

function page(webview: vscode.Webview, dist: vscode.Uri): string {
  const address = (name: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <link rel="stylesheet" nonce="${nonce}" href="${address("chat.css")}">
  </head>
  <body><script nonce="${nonce}" src="${address("chat.js")}"></script></body>
</html>`;
}
