import { asArray, asObject, asString, type JsonObject } from '../../json.js';
import { firstText, wasRefused } from './messages.js';

/** The openings of the lines that Claude Code writes itself when work is lost. */
export const INTERRUPTED = '[Request interrupted';
export const TOOL_DECLINED = '[Request interrupted by user for tool use]';
export const CUT_OFF = 'Your response above was cut off';
export const MODEL_COMMAND = '<command-name>/model</command-name>';
export const COMPACTION_FAILED = '<local-command-stderr>Error during compaction';

const WEB_TOOLS: readonly unknown[] = ['WebFetch', 'WebSearch'];
const SPAWNING_TOOLS: readonly unknown[] = ['Agent', 'Task', 'Workflow', 'Skill'];

/** Any tool can print what looks like an error or a subagent, so a result is judged by its call. */
export class ToolCalls {
  readonly #web = new Set<unknown>();
  readonly #spawns = new Set<unknown>();

  /** True if the reply calls a web tool. */
  note(message: JsonObject): boolean {
    const before = this.#web.size;
    for (const { id, name } of asArray(message.content).map(asObject)) {
      if (WEB_TOOLS.includes(name)) this.#web.add(id);
      else if (SPAWNING_TOOLS.includes(name)) this.#spawns.add(id);
    }
    return this.#web.size > before;
  }

  answersSpawn(message: JsonObject): boolean {
    const id = asString(asObject(asArray(message.content)[0]).tool_use_id);
    return id === undefined || this.#spawns.has(id);
  }

  showsFailedWebCall(message: JsonObject): boolean {
    return asArray(message.content).some((block) => {
      const text = this.#web.has(asObject(block).tool_use_id) && firstText(asObject(block));
      return text && text.startsWith('API Error:') && !wasRefused(undefined, text);
    });
  }
}
