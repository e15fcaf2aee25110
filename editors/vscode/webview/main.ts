import type { ToPage } from "../src/shared/messages";
import type { ChatEvent } from "../src/shared/protocol";
import { Cards } from "./cards";
import { Composer } from "./composer/composer";
import { block, element, post } from "./dom";
import { obstacle, showTodos, welcome } from "./panels";
import { Transcript } from "./transcript/transcript";

const transcript = new Transcript();
const composer = new Composer();
const cards = new Cards(() => composer.focus());
const problem = element("div", { className: "obstacle", role: "alert" });
const todos = element("details", { className: "todos", hidden: true, open: true });
const activity = element("div", { className: "activity", role: "status" });

transcript.node.append(welcome());
document.body.append(
  transcript.node,
  block("dock", activity, problem, todos),
  cards.node,
  composer.node,
);

function show(event: ChatEvent): void {
  if (event.type === "todoUpdate") showTodos(todos, event.items);
  else transcript.add(event);
  if (event.type === "turnBegin" || event.type === "promptJoined") composer.entered(event.prompt);
}

function receive(message: ToPage): void {
  switch (message.type) {
    case "events":
      if (message.replace) transcript.clear();
      message.events.forEach(show);
      break;
    case "status": {
      const { server, status } = message;
      const doing = status?.running.length ? "Working" : "";
      activity.textContent = server.kind === "starting" ? "Starting" : doing;
      problem.replaceChildren(...obstacle(server, status));
      composer.showStatus(status);
      if (server.kind !== "running") transcript.interrupt();
      else if (!doing) transcript.endStream();
      break;
    }
    case "requests":
      cards.update(message.requests);
      activity.hidden = message.requests.length > 0;
      break;
    case "context":
      composer.showContext(message.label);
      break;
    case "completions":
      composer.completions.offer(message.prefix, message.items);
      break;
    case "sent":
      if (!message.ok) composer.giveBack(message.prompt);
      break;
    case "focus":
      if (message.target === "prompt" || !cards.focus()) composer.focus();
      break;
  }
}

window.addEventListener("message", ({ data }: MessageEvent<ToPage>) => receive(data));
window.addEventListener("blur", () => post({ type: "focused", focused: false }));
window.addEventListener("focus", () => {
  post({ type: "focused", focused: true });
  if (document.activeElement === document.body) composer.focus();
});
post({ type: "ready" });
post({ type: "focused", focused: document.hasFocus() });
