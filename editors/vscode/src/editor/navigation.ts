/** Answers `chimera/navigate` from the language servers that the editor already runs. */

import * as vscode from "vscode";
import type { Position } from "vscode-languageclient";
import type { Client } from "../server/client";
import type { BackgroundFiles } from "./backgroundFiles";
import { askWhenServed, provided, symbolsOf } from "./providers";

export interface NavigateParams {
  kind: "definition" | "references" | "hover" | "symbols";
  uri: string;
  position?: Position | null;
}

export async function navigate(
  client: Client,
  files: BackgroundFiles,
  params: NavigateParams,
): Promise<object> {
  const document = await files.load(vscode.Uri.parse(params.uri));
  const { uri } = document;
  const position = new vscode.Position(params.position?.line ?? 0, params.position?.character ?? 0);
  const ask = <Item>(query: () => Promise<Item[]>): Promise<Item[]> =>
    askWhenServed(document, query);

  if (params.kind === "symbols") return { symbols: flatten(await ask(() => symbolsOf(document))) };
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

function flatten(symbols: vscode.DocumentSymbol[], depth = 0): object[] {
  return symbols
    .toSorted((first, second) => first.range.start.compareTo(second.range.start))
    .flatMap(({ name, kind, selectionRange, children }) => [
      { name, kind: vscode.SymbolKind[kind], line: selectionRange.start.line, depth },
      ...flatten(children, depth + 1),
    ]);
}
