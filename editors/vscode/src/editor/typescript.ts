/** What VS Code's own TypeScript extension needs beyond the requests that all languages share. */

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { TextEdit, WorkspaceEdit } from "vscode-languageclient";

const EXTENSION = "vscode.typescript-language-features";
const REQUEST = "typescript.tsserverRequest";
const LANGUAGES = ["typescript", "typescriptreact", "javascript", "javascriptreact"];
const STARTUP_MS = 15_000;
const RETRY_MS = 200;

export const SOURCE_FILES = "**/*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}";

async function request<Body>(command: string, argument: object): Promise<Body | undefined> {
  const response = await vscode.commands.executeCommand<{ body?: Body } | undefined>(
    REQUEST,
    command,
    argument,
  );
  return response?.body;
}

/**
 * Until a project has loaded, VS Code answers from the open files alone, and a rename would miss
 * the others. Says whether TypeScript's server has the file.
 */
export async function awaitProject({ uri, languageId }: vscode.TextDocument): Promise<boolean> {
  const extension = vscode.extensions.getExtension(EXTENSION);
  if (!extension || !LANGUAGES.includes(languageId)) return false;
  await extension.activate();
  // It is missing where the user has chosen another server for TypeScript.
  if (!(await vscode.commands.getCommands()).includes(REQUEST)) return false;
  const deadline = Date.now() + STARTUP_MS;
  do {
    if (await request("_chimera:isReady", { file: uri }).catch(() => false)) return true;
    await sleep(RETRY_MS);
  } while (Date.now() < deadline);
  return false;
}

/** The edits that keep imports right. VS Code only ever applies them, so our plugin is asked. */
export async function editsForMove(from: vscode.Uri, to: vscode.Uri): Promise<WorkspaceEdit> {
  const paths = { oldFilePath: from.fsPath, newFilePath: to.fsPath };
  const files = await request<Record<string, TextEdit[]>>("_chimera:editsForMove", paths);
  if (!files) throw new Error("TypeScript's server did not answer.");
  const changes = Object.entries(files).map(
    ([path, edits]) => [vscode.Uri.file(path).toString(), edits] as const,
  );
  return { changes: Object.fromEntries(changes) };
}
