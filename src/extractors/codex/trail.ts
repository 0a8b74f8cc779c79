import { asObject, asString, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';

/** How many characters of a message tell it from another. The rest may have been skimmed off. */
export const TEXT_READ = 64;

/** What a record adds to its stream's trail. Streams have no ids, so this tells invocations apart. */
export function trailOf(record: JsonObject): string {
  const { type, item, usage } = record;
  if (type === undefined) return digest(record);
  const { command, text } = asObject(item);
  return JSON.stringify([type, item ? (asString(command)?.length ?? checksumOf(text)) : usage]);
}

/** A digest of each message would take a third of the time. */
function checksumOf(text: unknown): number {
  const start = asString(text)?.slice(0, TEXT_READ) ?? '';
  let sum = 0;
  for (let at = 0; at < start.length; at++) sum = (Math.imul(sum, 31) + start.charCodeAt(at)) | 0;
  return sum;
}
