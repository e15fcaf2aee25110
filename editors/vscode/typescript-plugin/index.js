// Runs inside TypeScript's server. It changes no language feature, and answers two requests of
// src/editor/typescript.ts.

const projects = new Set();

function editsForMove(service, { oldFilePath, newFilePath }) {
  const style = [service.getHostFormatCodeOptions(), service.getHostPreferences()];
  // Keyed by name, as a file can be in several projects.
  const files = new Map();
  for (const project of projects) {
    if (project.isClosed() || !project.languageServiceEnabled) continue;
    const edits = project
      .getLanguageService()
      .getEditsForFileRename(oldFilePath, newFilePath, ...style);
    for (const { fileName, textChanges } of edits) {
      const script = service.getScriptInfo(fileName);
      // A tsconfig.json is not a script, but it can list the file.
      const source = project.getLanguageService().getProgram().getCompilerOptions().configFile;
      const place = (offset) => {
        if (!script) return source.getLineAndCharacterOfPosition(offset);
        const found = script.positionToLineOffset(offset);
        return { line: found.line - 1, character: found.offset - 1 };
      };
      const edit = ({ span, newText }) => ({
        range: { start: place(span.start), end: place(span.start + span.length) },
        newText,
      });
      if (script || source?.fileName === fileName) files.set(fileName, textChanges.map(edit));
    }
  }
  return Object.fromEntries(files);
}

module.exports = () => ({
  create({ session, project, languageService }) {
    const service = project.projectService;
    const answer = (name, work) =>
      session?.addProtocolHandler(name, (request) => ({
        response: work(request.arguments),
        responseRequired: true,
      }));
    // It is created for each project, and a request may have only one handler.
    if (projects.size === 0) {
      // Requests are answered in order, so by then an open file's project has loaded.
      answer("_chimera:isReady", ({ file }) => service.getScriptInfo(file)?.isScriptOpen());
      answer("_chimera:editsForMove", (paths) => editsForMove(service, paths));
    }
    projects.add(project);
    return languageService;
  },
});
