import { basename } from "node:path";
import * as vscode from "vscode";
import type { Range } from "vscode-languageclient";

export interface Attachment {
  uri: string;
  range?: Range;
}

export function fileEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.uri.scheme === "file" ? editor : undefined;
}

export function attach({ uri }: vscode.TextDocument, range: vscode.Range): Attachment {
  const plain = ({ line, character }: vscode.Position): Range["start"] => ({ line, character });
  if (range.isEmpty) return { uri: uri.toString() };
  return { uri: uri.toString(), range: { start: plain(range.start), end: plain(range.end) } };
}

/** The current file, or its selection. */
export function currentContext(): Attachment[] {
  const editor = fileEditor();
  return editor ? [attach(editor.document, editor.selection)] : [];
}

export function currentContextLabel(): string | undefined {
  const editor = fileEditor();
  if (!editor) return undefined;
  const name = basename(editor.document.fileName);
  const { start, end, isEmpty } = editor.selection;
  if (isEmpty) return name;
  const last = end.character === 0 ? end.line : end.line + 1;
  return last > start.line + 1 ? `${name}:${start.line + 1}–${last}` : `${name}:${last}`;
}
