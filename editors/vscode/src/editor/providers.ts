/** Asks the language servers that the editor already runs. */

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient/node";
import { awaitProject } from "./typescript";

// Opening a file may be what starts its language server.
const STARTUP_MS = 3000;
const RETRY_MS = 200;

export async function provided<Item>(provider: string, ...args: unknown[]): Promise<Item[]> {
  const command = `vscode.execute${provider}Provider`;
  return (await vscode.commands.executeCommand<Item[] | undefined>(command, ...args)) ?? [];
}

export function symbolsOf({ uri }: vscode.TextDocument): Promise<vscode.DocumentSymbol[]> {
  return provided("DocumentSymbol", uri);
}

export function failure(message: string): ResponseError {
  return new ResponseError(LSPErrorCodes.RequestFailed, message);
}

/**
 * VS Code gives the same empty list for "nothing there" and "nobody to ask". A file that has
 * symbols has a language server.
 */
export async function askWhenServed<Item>(
  document: vscode.TextDocument,
  query: () => Promise<Item[]>,
): Promise<Item[]> {
  await awaitProject(document);
  const deadline = Date.now() + STARTUP_MS;
  do {
    const served = (await symbolsOf(document)).length > 0;
    const items = await query();
    if (served || items.length > 0) return items;
    await sleep(RETRY_MS);
  } while (Date.now() < deadline);
  throw failure("No language server in the editor has an answer for this file.");
}
