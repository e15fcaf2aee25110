/** The commands that start a turn from the editor. */

import { basename } from "node:path";
import * as vscode from "vscode";
import { currentContext, currentContextLabel, textEditor } from "../editor/context";
import { counted } from "../shared/labels";
import type { Server } from "../server/server";

interface Reviewed {
  turnId: string | null;
  status: string;
  findings: unknown[];
  output?: string;
  error?: string | null;
}

function requireEditor(): vscode.TextEditor {
  const editor = textEditor();
  if (!editor) throw new Error("Open a file first.");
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
  requireEditor();
  const context = currentContext();
  const instruction =
    given ??
    (await vscode.window.showInputBox({
      title: `Edit ${currentContextLabel() ?? ""}`,
      placeHolder: "What should change?",
      ignoreFocusOut: true,
    }));
  if (!instruction?.trim()) return;
  await server.execute("run", { intent: "edit", prompt: instruction, context });
}

/** Has the agent work a block of code into its file, as an edit that is judged like any other. */
export async function apply(server: Server, code: string, language: string): Promise<void> {
  let fence = "```";
  while (code.includes(fence)) fence += fence;
  const prompt = `${fence}${language}\n${code.replace(/\n$/, "")}\n${fence}`;
  const context = currentContext();
  await server.execute("run", { intent: "apply", prompt, context });
}

export async function insert(code: string): Promise<void> {
  const { document, selection, viewColumn } = requireEditor();
  const editor = await vscode.window.showTextDocument(document, viewColumn);
  const isMade = await editor.edit((builder) => builder.replace(selection, code));
  if (!isMade) throw new Error("The editor did not take the code.");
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
  server.notice(`Reviewing ${uri ? basename(uri.fsPath) : "the uncommitted changes"}…`);
  const result = await server.runErrand<Reviewed>("review", { uri: uri?.toString(), wait: true });
  if (!result || result.status === "cancelled") {
    server.notice("The review was stopped.");
    return;
  }
  const { turnId, findings, output, error } = result;
  if (error) throw new Error(error);
  // With no turn there was nothing to review, and the server has said so.
  if (!turnId) return;
  if (findings.length === 0) {
    // A small model may describe a fault in its summary without reporting it.
    server.notice(`The review marked no lines. ${output ?? ""}`);
  } else {
    server.notice(`The review has ${counted(findings.length, "finding")}: see the Problems panel.`);
  }
}
