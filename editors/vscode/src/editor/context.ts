/** What the user is looking at, which goes with a prompt. */

import { basename } from "node:path";
import * as vscode from "vscode";
import type { Position } from "vscode-languageclient";

const SCHEMES = ["file", "untitled"];

/** The editor of a file or an unnamed buffer, as opposed to a diff of ours or a log. */
export function textEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor && SCHEMES.includes(editor.document.uri.scheme) ? editor : undefined;
}

function plain({ line, character }: vscode.Position): Position {
  return { line, character };
}

/** The current file with the cursor, and the selection if there is one. */
export function currentContext(): object[] {
  const editor = textEditor();
  if (!editor) return [];
  const { start, end, active, isEmpty } = editor.selection;
  const range = isEmpty ? undefined : { start: plain(start), end: plain(end) };
  return [{ uri: editor.document.uri.toString(), cursor: plain(active), range }];
}

export function currentContextLabel(): string | undefined {
  const editor = textEditor();
  if (!editor) return undefined;
  const name = basename(editor.document.fileName);
  const { start, end, isEmpty } = editor.selection;
  if (isEmpty) return name;
  const last = end.character === 0 ? end.line : end.line + 1;
  return last > start.line + 1 ? `${name}:${start.line + 1}–${last}` : `${name}:${last}`;
}
