/** What a report keeps of a run's calls, so that a later audit can tell whether it has them too. */
import type { Entry, RunEvidence } from './evidence.js';
import type { Interval } from './gaps.js';
import { intervalOver } from './intervals.js';
import { normalize } from './normalize.js';

/** Each string is a row of hashes of `HASH_LENGTH` characters. Reports store them: never change one. */
export interface Fingerprint {
  /** A hash of each response id. */
  ids: string;
  /** For each call that has no id, a hash of its input and its time. */
  others: string;
  /** Whether some usage is only a sum, whose calls no hash stands for. */
  has_sums: boolean;
}

const HASH_LENGTH = 8;

export function fingerprintOf({ entries, reduced = [], saved }: RunEvidence): Fingerprint {
  if (saved?.fingerprint) return saved.fingerprint;
  const ids = new Set<string>();
  const others: string[] = [];
  let hasSums = reduced.length > 0;
  for (const entry of entries) {
    if (entry.responseId) ids.add(entry.responseId);
    else if (entry.kind === 'call') others.push(callKey(entry));
    else hasSums = true;
  }
  return { ids: hashAll([...ids]), others: hashAll(others), has_sums: hasSums };
}

export function hashesIn(row: string): string[] {
  return row.match(new RegExp(`.{${HASH_LENGTH}}`, 'g')) ?? [];
}

/** When a run was at work, as far as it says. Undefined if it states no time. */
export function spanOf({ span, startedAt, entries }: RunEvidence): Interval | undefined {
  return span ?? intervalOver(entries, startedAt);
}

/** The same for a call in every state of its run. Its output can still grow, so that is no part. */
export function callKey({ counts, convention, responseId, time }: Entry): string {
  return `${normalize(counts, convention).counts.input_tokens} ${responseId ?? time}`;
}

/** 48 bits for each text, from two multiplicative hashes. A collision can only cause a null. */
function hashAll(texts: readonly string[]): string {
  const bytes = Buffer.alloc(6 * texts.length);
  texts.forEach((text, index) => {
    let [a, b] = [0x811c9dc5, 0x9e3779b9];
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      a = Math.imul(a ^ code, 0x01000193);
      b = Math.imul(b ^ code, 0x85ebca6b);
      b ^= b >>> 15;
    }
    bytes.writeInt32LE(a, 6 * index);
    bytes.writeUInt16LE(b & 0xffff, 6 * index + 4);
  });
  return bytes.toString('base64url');
}
