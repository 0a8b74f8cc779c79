/** Reads one record of a log into what it adds to its run. */
import { readCount } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { asNumber, asString, asTime, type JsonObject } from '../../json.js';
import { gapsOf } from '../../providers/gaps.js';
import { isRefusal } from '../../providers/refusal.js';
import { entriesOf, type Reply } from '../../providers/reply.js';
import { isSuccess, NOTICES } from './format.js';
import { attemptGaps } from './gaps.js';
import { fromLoggedReply } from './logged-reply.js';

export interface Step extends Spent {
  /** The record's type. */
  kind: string | undefined;
  seq: number;
  line: number;
  attempt: number | undefined;
}

export interface Spent {
  entries?: Entry[];
  gaps?: Gap[];
}

export function readStep(record: JsonObject, place: Place): Step {
  const kind = asString(record.record);
  const seq = readCount(record.seq) ?? NaN;
  const step: Step = { kind, seq, line: place.line, attempt: asNumber(record.attempt) };
  if (kind !== 'attempt_end' && kind !== 'notice') return step;
  const { entries, gaps } = (kind === 'notice' ? readNotice : readAttemptEnd)(record, place);
  if (entries) step.entries = entries;
  if (gaps?.length) step.gaps = gaps;
  return step;
}

function readAttemptEnd(record: JsonObject, place: Place): Spent {
  const status = asNumber(record.status);
  if (status === undefined)
    return { gaps: gapsOfEnding(record, fromLoggedReply(undefined), place) };
  if (record.sent_again || (isRefusal(status) && !record.content_filter)) return {};
  if (!isSuccess(status)) {
    return { gaps: [attemptGaps.at('attempt_failed', place, { detail: `HTTP ${status}` })] };
  }
  const reply = replyOf(record);
  return { entries: entriesOf(reply, place), gaps: gapsOfEnding(record, reply, place) };
}

/** Once the final usage has arrived, it does not matter who closed the connection. */
function gapsOfEnding(record: JsonObject, reply: Reply, place: Place): Gap[] {
  const { ending, several_usage_frames } = record;
  const about = { model: reply.model, detail: reply.id };
  if (ending === 'unreadable') return [attemptGaps.at('attempt_unreadable', place, about)];
  if (reply.status === 'final') {
    return several_usage_frames
      ? [attemptGaps.at('attempt_several_usage_frames', place, about)]
      : [];
  }
  if (ending === 'complete') return gapsOf(reply, place);
  const code = ending === 'abandoned' ? 'attempt_abandoned' : 'attempt_lost';
  return [attemptGaps.at(code, place, about)];
}

function readNotice(record: JsonObject, place: Place): Spent {
  const notice = NOTICES.find((name) => name === record.notice);
  const entries = record.reply === undefined ? undefined : entriesOf(replyOf(record), place);
  if (notice === 'cache_replay') return { entries };
  const gap = attemptGaps.at(notice ? `attempt_${notice}` : 'damaged', place);
  return { entries, gaps: [gap] };
}

function replyOf(record: JsonObject): Reply {
  const reply = fromLoggedReply(record.reply);
  reply.time = asTime(record.time);
  return reply;
}
