/** Answers `chimera/navigate` from the language servers that the editor already runs. */

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { LSPErrorCodes, type Position, ResponseError } from "vscode-languageclient/node";
import type { Client } from "../server/client";

// Opening a file may be what starts its language server.
const STARTUP_MS = 3000;
const RETRY_MS = 200;

export interface NavigateParams {
  kind: "definition" | "references" | "hover" | "symbols";
  uri: string;
  position?: Position | null;
}

async function provided<Item>(provider: string, ...args: unknown[]): Promise<Item[]> {
  const command = `vscode.execute${provider}Provider`;
  return (await vscode.commands.executeCommand<Item[] | undefined>(command, ...args)) ?? [];
}

export async function navigate(client: Client, params: NavigateParams): Promise<object> {
  const { uri } = await vscode.workspace.openTextDocument(vscode.Uri.parse(params.uri));
  const position = new vscode.Position(params.position?.line ?? 0, params.position?.character ?? 0);
  const symbols = (): Promise<vscode.DocumentSymbol[]> => provided("DocumentSymbol", uri);

  // VS Code gives the same empty list for "nothing there" and "nobody to ask". A file that has
  // symbols has a language server.
  async function ask<Item>(query: () => Promise<Item[]>): Promise<Item[]> {
    const deadline = Date.now() + STARTUP_MS;
    do {
      const served = (await symbols()).length > 0;
      const items = await query();
      if (served || items.length > 0) return items;
      await sleep(RETRY_MS);
    } while (Date.now() < deadline);
    const message = "No language server in the editor has an answer for this file.";
    throw new ResponseError(LSPErrorCodes.RequestFailed, message);
  }

  if (params.kind === "symbols") return { symbols: flatten(await ask(symbols)) };
  if (params.kind === "hover") {
    const hovers = await ask(() => provided<vscode.Hover>("Hover", uri, position));
    const parts = hovers.flatMap<string | { value: string }>((hover) => hover.contents);
    return { text: parts.map((part) => (typeof part === "string" ? part : part.value)).join("\n") };
  }
  const provider = params.kind === "definition" ? "Definition" : "Reference";
  const found = await ask(() =>
    provided<vscode.Location | vscode.LocationLink>(provider, uri, position),
  );
  const locations = found.map((place) =>
    "uri" in place
      ? place
      : new vscode.Location(place.targetUri, place.targetSelectionRange ?? place.targetRange),
  );
  return { locations: locations.map((place) => client.code2ProtocolConverter.asLocation(place)) };
}

function flatten(symbols: vscode.DocumentSymbol[]): object[] {
  return symbols
    .toSorted((first, second) => first.range.start.compareTo(second.range.start))
    .flatMap(({ name, kind, selectionRange, children }) => [
      { name, kind: vscode.SymbolKind[kind], line: selectionRange.start.line },
      ...flatten(children),
    ]);
}
