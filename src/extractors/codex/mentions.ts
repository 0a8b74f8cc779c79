import { asArray, asString, type JsonObject } from '../../json.js';
import type { ThreadMention } from './facts.js';

const SPAWN_RESULT = /^\s*\{\s*"agent_id"\s*:\s*"([\w-]+)"/;
const COMPLETION = /^subagent-completed-(.+)/;

/** The threads that an event or an item names. */
export function addMentions(item: JsonObject, line: number, mentions: ThreadMention[]): void {
  const threadId = asString(item.agent_thread_id) ?? asString(item.new_thread_id);
  if (threadId !== undefined) {
    const completedTurn = COMPLETION.exec(asString(item.id) ?? asString(item.event_id) ?? '')?.[1];
    mentions.push({ threadId, line, completedTurn });
  }
  for (const receiver of asArray(item.receiver_thread_ids)) {
    if (typeof receiver === 'string') mentions.push({ threadId: receiver, line });
  }
}

export function addSpawnResult(output: string, line: number, mentions: ThreadMention[]): void {
  const threadId = SPAWN_RESULT.exec(output)?.[1];
  if (threadId !== undefined) mentions.push({ threadId, line });
}
