/** Turns the records of one run into evidence, for the auditor and for the recorders alike. */
import { OUTCOMES, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { asNumber, asTime, type JsonObject } from '../../json.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, type Reply } from '../../providers/reply.js';
import { isRefusal } from '../../providers/refusal.js';
import { isSuccess, NOTICES, RECORDERS, VERSION } from './format.js';
import { attemptGaps } from './gaps.js';
import { fromLoggedReply } from './logged-reply.js';

export const HARNESS = 'attempt-log';

export interface LogLine extends Place {
  record: JsonObject;
}

/** The lines are in order, and hold no repeats. */
export function evidenceOf(id: string, lines: readonly LogLine[], origin: Place): RunEvidence {
  const start = lines.find(({ record }) => record.record === 'start')?.record;
  const end = lines.findLast(({ record }) => record.record === 'end')?.record;
  const recorder = RECORDERS.find((name) => name === start?.recorder);
  const run: RunEvidence = {
    id,
    harness: HARNESS,
    outcome: OUTCOMES.find((outcome) => outcome === end?.outcome) ?? 'unknown',
    startedAt: asTime(lines[0]?.record.time),
    files: [origin.file],
    labels: recorder ? { recorder } : {},
    entries: [],
    gaps: [],
  };
  const foreign = lines.find(({ record }) => record.version !== VERSION);
  if (foreign) return { ...run, gaps: [attemptGaps.at('attempt_log_version_unknown', foreign)] };

  readAttempts(lines, run);
  for (const line of lines) if (line.record.record === 'notice') readNotice(line, run);
  const last = lines.at(-1);
  const outOfSequence = lines.find(({ record }, index) => record.seq !== index);
  if (outOfSequence || !start) {
    run.gaps.push(attemptGaps.at('attempt_log_damaged', outOfSequence ?? origin));
  }
  if (last?.record.record !== 'end') {
    run.gaps.push(attemptGaps.at('attempt_log_unfinished', last ?? origin));
  }
  if (run.entries.length === 0 && run.gaps.length === 0 && !lines.some(showsFreeCall)) {
    run.gaps.push(attemptGaps.at('attempt_log_saw_nothing', origin));
  }
  return run;
}

/** A refused probe of some other path does not show that model calls come this way. */
function showsFreeCall({ record }: LogLine): boolean {
  return record.model_api === true || record.notice === 'cache_replay';
}

function readAttempts(lines: readonly LogLine[], run: RunEvidence): void {
  const open = new Map<unknown, LogLine>();
  for (const line of lines) {
    const { record, attempt } = line.record;
    if (record === 'attempt_start') open.set(attempt, line);
    else if (record === 'attempt_end') {
      if (!open.delete(attempt)) run.gaps.push(attemptGaps.at('attempt_log_damaged', line));
      readAttemptEnd(line, run);
    }
  }
  for (const line of open.values()) run.gaps.push(attemptGaps.at('attempt_open', line));
}

function readAttemptEnd(line: LogLine, run: RunEvidence): void {
  const status = asNumber(line.record.status);
  if (isRefusal(status)) return;
  if (status !== undefined && !isSuccess(status)) {
    run.gaps.push(attemptGaps.at('attempt_failed', line, { detail: `HTTP ${status}` }));
    return;
  }
  const reply = status === undefined ? fromLoggedReply(undefined) : addReply(line, run);
  for (const gap of gapsOfEnding(line, reply)) run.gaps.push(gap);
}

/** Once the final usage has arrived, it does not matter who closed the connection. */
function gapsOfEnding(line: LogLine, reply: Reply): Gap[] {
  const { ending, several_usage_frames } = line.record;
  const about = { model: reply.model, detail: reply.id };
  if (ending === 'unreadable') return [attemptGaps.at('attempt_unreadable', line, about)];
  if (reply.status === 'final') {
    return several_usage_frames
      ? [attemptGaps.at('attempt_several_usage_frames', line, about)]
      : [];
  }
  if (ending === 'complete') return gapsOf(reply, line);
  const code = ending === 'abandoned' ? 'attempt_abandoned' : 'attempt_lost';
  return [attemptGaps.at(code, line, about)];
}

function readNotice(line: LogLine, run: RunEvidence): void {
  const notice = NOTICES.find((name) => name === line.record.notice);
  if (line.record.reply !== undefined) addReply(line, run);
  if (notice === 'cache_replay') return;
  run.gaps.push(attemptGaps.at(notice ? `attempt_${notice}` : 'attempt_log_damaged', line));
}

function addReply(line: LogLine, run: RunEvidence): Reply {
  const reply = fromLoggedReply(line.record.reply);
  reply.time = asTime(line.record.time);
  for (const entry of entriesOf(reply, line)) run.entries.push(entry);
  return reply;
}
