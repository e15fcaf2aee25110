import * as vscode from "vscode";
import { currentContext, currentContextLabel } from "../editor/context";
import type { Conversation } from "./conversation";
import type { Diffs } from "../diffs/diffs";
import { type FromPage, PAGE_COMMANDS, type ToPage } from "../shared/messages";
import type { ChatEvent, Completion } from "../shared/protocol";
import type { Requests } from "./requests";
import { describe, type Server } from "../server/server";

const VIEW = "chimera-lsp.chat";
const GATHER_MS = 50;

/** The sidebar view: carries messages between the chat page and the rest of the extension. */
export class ChatView implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private ready = false;
  private focused = false;
  private focusWhenReady?: "prompt" | "request";
  private contextLabel?: string;
  private readonly gathered: ChatEvent[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly conversation: Conversation,
    private readonly requests: Requests,
    private readonly diffs: Diffs,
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
    requests.onArrive((request) => {
      this.reveal();
      if ("changes" in request) void diffs.offer(request, !this.focused);
    });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const dist = vscode.Uri.joinPath(this.context.extensionUri, "dist");
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    view.webview.onDidReceiveMessage((message: FromPage) => {
      this.receive(message).catch((error: unknown) => this.server.notice(describe(error), "error"));
    });
    view.onDidDispose(() => {
      this.view = undefined;
      this.ready = this.focused = false;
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
    if (this.ready) this.post({ type: "focus", target });
    else this.focusWhenReady = target;
  }

  private async receive(message: FromPage): Promise<void> {
    switch (message.type) {
      case "ready":
        this.fill();
        return;
      case "focused":
        this.focused = message.focused;
        return;
      case "send":
        return this.send(message.prompt, message.withContext);
      case "complete":
        return this.complete(message.prefix);
      case "respond":
        return this.requests.respond(message.requestId, message.answer);
      case "toggleHunk":
        this.requests.toggleHunk(message.requestId, message.index);
        return;
      case "showDiff":
        return this.diffs.show(message.requestId, message.change);
      case "openFile":
        return vscode.commands.executeCommand("vscode.open", vscode.Uri.file(message.path));
      case "command":
        if (!PAGE_COMMANDS.includes(message.name)) return;
        return vscode.commands.executeCommand(`chimera-lsp.${message.name}`);
    }
  }

  private async send(prompt: string, withContext: boolean): Promise<void> {
    let ok = false;
    try {
      await this.server.execute("run", { prompt, context: withContext ? currentContext() : [] });
      ok = true;
    } finally {
      this.post({ type: "sent", prompt, ok });
    }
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
    if (this.focusWhenReady) this.post({ type: "focus", target: this.focusWhenReady });
    this.focusWhenReady = undefined;
  }

  private postStatus(): void {
    this.post({ type: "status", server: this.server.state, status: this.server.status });
  }

  private postRequests(): void {
    const requests = this.requests.all;
    this.post({ type: "requests", requests });
    const tooltip = requests.length > 0 ? "Waiting for your answer" : "";
    if (this.view) this.view.badge = { value: requests.length, tooltip };
  }

  private postContext(): void {
    const label = currentContextLabel();
    if (label !== this.contextLabel) this.post({ type: "context", label });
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

  private post(message: ToPage): void {
    this.sendGathered();
    if (this.ready) void this.view?.webview.postMessage(message);
  }
}

function page(webview: vscode.Webview, dist: vscode.Uri): string {
  const address = (name: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'nonce-${nonce}'; script-src 'nonce-${nonce}'`;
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
