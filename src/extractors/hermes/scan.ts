/** Reads Hermes's text files: exports, usage files, streams, and transcripts with no usage. */
import { basename } from 'node:path';
import { CACHE_APART, type Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { tierOf, tokensOf } from '../../providers/reply.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import type { HermesCode } from './gaps.js';
import {
  formOf,
  intervalUpTo,
  isYes,
  mayStateUsage,
  readSession,
  readSum,
  timeOf,
  type Line,
  type Session,
  type Sum,
} from './records.js';
import { DELEGATE_TOOL, tasksIn, TranscriptReader } from './transcript.js';

export class HermesFacts {
  sessions: Session[] = [];
  processes: ProcessReport[] = [];
  uncountedTraces: UncountedTrace[] = [];
}

/** What one process said of its own main loop, in a usage file or a stream. */
export interface ProcessReport extends Place {
  id: string;
  isStream: boolean;
  /** The session in which it ended, if compaction moved it out of the first. */
  lastSessionId?: string;
  statedModel?: string;
  startedAt?: number;
  outcome: Outcome;
  /** Absent if a stream stops before its result. */
  sum?: Sum;
  side: Sum[];
  losses: HermesCode[];
}

/** A sign that a session ran, with no counts that can be read. */
export interface UncountedTrace extends Place {
  id: string;
  code: HermesCode;
  assistantMessages: number;
}

/** A gateway log has its session's id only in its name. */
const SESSION_ID = /^\d{8}_\d{6}_[0-9a-f]+/;
const INTERRUPTED_EXIT_CODE = 130;

export class HermesScanner implements Scanner<HermesFacts, Line> {
  readonly #facts = new HermesFacts();
  /** The stream whose result has not come yet. */
  #stream: ProcessReport | undefined;
  /** The trace export or gateway log that is being read. */
  #log: UncountedTrace | undefined;

  constructor(readonly file: string) {}

  read(record: Line, line: number): void {
    const place = { file: this.file, line };
    switch (formOf(record)) {
      case 'session': {
        const reader = new TranscriptReader();
        for (const message of record.messages.list) reader.read(message);
        this.#facts.sessions.push(readSession(record, reader.transcript, place));
        break;
      }
      case 'usage-file':
        this.#facts.processes.push(readUsageFile(record, place));
        break;
      case 'stream':
        this.#readStreamEvent(record, place);
        break;
      case 'trace': {
        const id = record.sessionId ?? 'unnamed';
        if (this.#log?.id !== id || record.parentUuid === 'null')
          this.#log = this.#addUncounted(id, place);
        if (record.type.word === 'assistant') this.#log.assistantMessages++;
        break;
      }
      case 'snapshot':
      case 'prompt-list': {
        const replies = record.messages.list.filter(({ role }) => role === 'assistant');
        this.#addUncounted(record.session_id.text ?? 'unnamed', place).assistantMessages =
          replies.length;
        break;
      }
      case 'gateway-log': {
        const id = SESSION_ID.exec(basename(this.file))?.[0] ?? digest([record.timestamp.text]);
        this.#log = this.#addUncounted(id, place);
        break;
      }
      case 'trajectory':
        this.#addUncounted(trajectoryId(record), place);
        break;
      case undefined:
        if (this.#log && record.role === 'assistant') this.#log.assistantMessages++;
        else if (mayStateUsage(record)) {
          const id =
            record.session_id.text ?? record.id.text ?? digest(readSum(record, place).counts);
          this.#addUncounted(id, place, 'unknown_record');
        }
    }
  }

  finish(): HermesFacts {
    return this.#facts;
  }

  #addUncounted(id: string, place: Place, code: HermesCode = 'form_without_usage'): UncountedTrace {
    const trace = { ...place, id, code, assistantMessages: 0 };
    this.#facts.uncountedTraces.push(trace);
    return trace;
  }

  #readStreamEvent(event: Line, place: Place): void {
    const type = event.type.word;
    if (type === 'system' || !this.#stream) {
      const hasHead = type === 'system';
      this.#stream = {
        ...place,
        id: event.session_id.text ?? digest([event.timestamp.number]),
        isStream: true,
        statedModel: event.model.word,
        startedAt: hasHead ? timeOf(event.timestamp.number) : undefined,
        outcome: 'unknown',
        side: [],
        losses: hasHead ? [] : ['stream_head_absent'],
      };
      this.#facts.processes.push(this.#stream);
    }
    const { losses } = this.#stream;
    if (type === 'result') {
      readStreamResult(this.#stream, event, place);
      this.#stream = undefined;
    } else if (type === 'tool_use' && event.name === DELEGATE_TOOL && tasksIn(event.input) > 0) {
      if (!losses.includes('session_absent')) losses.push('session_absent');
    }
  }
}

function readStreamResult(stream: ProcessReport, result: Line, place: Place): void {
  const { tokens } = result;
  const exitCode = result.exit_code.number;
  const counts = {
    input_tokens: tokens.input,
    cached_input_tokens: tokens.cache_read,
    cache_write_input_tokens: tokens.cache_write,
    output_tokens: tokens.output,
    reasoning_tokens: null,
  };
  stream.sum = {
    kind: 'remainder',
    ...place,
    counts,
    convention: CACHE_APART,
    interval: intervalUpTo(stream.startedAt, timeOf(result.timestamp.number)),
  };
  stream.outcome =
    exitCode === 0 ? 'succeeded' : exitCode === INTERRUPTED_EXIT_CODE ? 'cancelled' : 'failed';
  stream.lastSessionId = result.session_id.text;
  if (stream.startedAt === undefined) stream.id = stream.lastSessionId ?? stream.id;
  stream.losses.push(...lossesAtEnd(stream.outcome, stream.sum, tokens.total));
}

function readUsageFile(record: Line, place: Place): ProcessReport {
  const sum = readSum(record, place);
  const statedModel = record.model.word;
  const succeeded = isYes(record.completed) && !isYes(record.failed);
  const outcome = succeeded ? 'succeeded' : isYes(record.interrupted) ? 'cancelled' : 'failed';
  // Side calls are not taken from `total_including_auxiliary`, which leaves out their cache tokens.
  const { auxiliary } = record;
  const tasks = [...auxiliary.by_task];
  if (tasks.length === 0 && auxiliary.input_tokens.kind !== 'absent')
    tasks.push(['auxiliary', auxiliary]);
  return {
    ...place,
    id: record.session_id.text ?? digest([sum.counts, sum.requests, record.failure]),
    isStream: false,
    statedModel,
    outcome,
    // The file names the last model, and a fallback can come between any two calls.
    sum: {
      ...sum,
      model: sum.requests === 1 ? statedModel : undefined,
      tier: tierOf(record.service_tier),
    },
    side: tasks.map(([task, row]) => ({ ...readSum(row, place), task })),
    losses: lossesAtEnd(outcome, sum, record.total_tokens),
  };
}

function lossesAtEnd(outcome: Outcome, sum: Sum, statedTotal: number | null): HermesCode[] {
  const total = tokensOf(sum);
  const losses: HermesCode[] = outcome === 'succeeded' ? [] : ['ended_without_answer'];
  return total === null || total === (statedTotal ?? total)
    ? losses
    : [...losses, 'total_mismatch'];
}

/** The batch runner writes the same trajectory to its batch's file and to a combined one. */
function trajectoryId({ timestamp, metadata, conversations: { list } }: Line): string {
  return digest([timestamp.text ?? metadata.timestamp, list.length, list.at(-1)?.value]);
}
