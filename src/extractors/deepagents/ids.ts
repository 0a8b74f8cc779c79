import { asNumber, asString, type JsonObject } from '../../json.js';

const GENERATED = /^(?:lc_run--|run--?)([\da-f-]{36})/;
const UUID_V7 = /^([\da-f]{8})-([\da-f]{4})-7[\da-f]{3}-[89ab]/;

/** LangChain names a message after its model run, unless the provider gave it an id. */
export function runIdIn(messageId: string): string | undefined {
  return GENERATED.exec(messageId)?.[1];
}

/** Events have no timestamps, but a version 7 UUID begins with one. */
export function timeIn(runId: string | undefined): number | undefined {
  const match = UUID_V7.exec(runId ?? '');
  return match ? Number.parseInt(`${match[1]}${match[2]}`, 16) : undefined;
}

export function threadOf({ thread_id: thread }: JsonObject): string | undefined {
  return asString(thread) ?? asNumber(thread)?.toString();
}
