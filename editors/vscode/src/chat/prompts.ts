/** The commands that start a turn from the editor. */

import * as vscode from "vscode";
import { attach, currentContext, currentContextLabel, fileEditor } from "../editor/context";
import type { Server } from "../server/server";

function requireEditor(): vscode.TextEditor {
  const editor = fileEditor();
  if (!editor) throw new Error("Open a saved file first.");
  return editor;
}

/** A key binding can give the prompt, as a string or as `{prompt}`. */
export function givenPrompt(argument: unknown): string | undefined {
  const prompt = (argument as { prompt?: unknown } | undefined)?.prompt ?? argument;
  return typeof prompt === "string" ? prompt : undefined;
}

export async function ask(server: Server, prompt: string): Promise<void> {
  await server.execute("run", { prompt, context: currentContext() });
}

export async function edit(server: Server, given?: string): Promise<void> {
  const { document, selection } = requireEditor();
  const context = [attach(document, selection)];
  const instruction =
    given ??
    (await vscode.window.showInputBox({
      title: `Edit ${currentContextLabel() ?? ""}`,
      placeHolder: "What should change?",
      ignoreFocusOut: true,
    }));
  if (!instruction?.trim()) return;
  const what = selection.isEmpty ? "this file" : "the selected code";
  await server.execute("run", { prompt: `Edit ${what}: ${instruction}`, context });
}

export async function fix(server: Server): Promise<void> {
  const { document, selection } = requireEditor();
  const problems = vscode.languages
    .getDiagnostics(document.uri)
    .filter(
      ({ range }) =>
        range.start.line <= selection.end.line && selection.start.line <= range.end.line,
    );
  if (problems.length === 0) throw new Error("No problem is reported on this line.");
  const diagnostics = problems.map(({ range, message }) => ({ line: range.start.line, message }));
  await server.execute("run", { intent: "fix", diagnostics, context: currentContext() });
}

/** Reviews the current file, or the uncommitted changes. */
export async function review(server: Server, scope: "file" | "changes"): Promise<void> {
  const uri = scope === "file" ? requireEditor().document.uri : undefined;
  server.notice(
    `Reviewing ${uri ? vscode.workspace.asRelativePath(uri) : "the uncommitted changes"}…`,
  );
  const { turnId, status, findings, output, error } = await server.execute<{
    turnId: string | null;
    status: string;
    findings: unknown[];
    output?: string;
    error?: string | null;
  }>("review", { uri: uri?.toString(), wait: true });
  if (error) throw new Error(error);
  // With no turn there was nothing to review, and the server has said so.
  if (!turnId) return;
  if (status === "cancelled") server.notice("The review was stopped.");
  else if (findings.length === 0) {
    // A small model may describe a fault in its summary without reporting it.
    server.notice(`The review marked no lines. ${output ?? ""}`);
  } else {
    const count = findings.length === 1 ? "1 finding" : `${findings.length} findings`;
    server.notice(`The review has ${count}: see the Problems panel.`);
  }
}
