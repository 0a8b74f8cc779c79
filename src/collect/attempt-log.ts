import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, fstatSync, openSync, rmSync } from 'node:fs';
import { mapCounts } from '../accounting/counts.js';
import { INCLUSIVE, type Outcome, type RunEvidence } from '../accounting/evidence.js';
import { settleRun, type Run } from '../analysis/run.js';
import { InputError, whyUnwritable } from '../errors.js';
import { runOf } from '../extractors/attempt-log/link.js';
import { INVALID_COUNT, line, SCHEMA, type Recorder } from '../extractors/attempt-log/records.js';
import { addLine, stepsOf, Piece, type Spent } from '../extractors/attempt-log/scan.js';
import type {
  LogEvent,
  LoggedReply,
  LoggedUsage,
  LogRecord,
} from '../extractors/attempt-log/schema.js';
import type { PriceList } from '../pricing/price-list.js';
import type { Reply, UsagePart } from '../providers/reply.js';

/**
 * The log of one run as it is being recorded, with or without a file. Each record is also handed to
 * the audit's own reader, so a recorder's total cannot differ from an audit of its log.
 */
export class AttemptLog {
  isClosed = false;
  /** Why the file does not hold the whole log. */
  failure: string | undefined;
  readonly #run = randomUUID();
  readonly #piece: Piece;
  readonly #file: { path: string; descriptor: number } | undefined;
  #seq = 0;
  #attempts = 0;
  #bytesWritten = 0;

  constructor(recorder: Recorder, path?: string) {
    this.#piece = new Piece(this.#run, path ?? this.#run);
    this.#file = path === undefined ? undefined : { path, descriptor: create(path) };
    this.write({ record: 'start', recorder });
    if (this.failure === undefined) return;
    this.discard();
    throw new InputError(this.failure);
  }

  nextAttempt(): number {
    return ++this.#attempts;
  }

  /** Writes at once, so that a kill loses nothing. What comes after `close` is dropped. */
  write(event: LogEvent): Spent {
    if (this.isClosed) return { entries: [], gaps: [] };
    const record: LogRecord = {
      schema: SCHEMA,
      version: versionOf(event),
      run: this.#run,
      seq: this.#seq++,
      time: new Date().toISOString(),
      ...event,
    };
    if (this.#file) this.#append(this.#file, `${JSON.stringify(record)}\n`);
    const { entries, gaps } = this.#piece;
    const [entriesBefore, gapsBefore] = [entries.length, gaps.length];
    addLine(this.#piece, line.from(record), this.#seq);
    return { entries: entries.slice(entriesBefore), gaps: gaps.slice(gapsBefore) };
  }

  /** The run so far. */
  evidence(): RunEvidence {
    return runOf(this.#piece, stepsOf(this.#piece));
  }

  close(outcome: Outcome): RunEvidence {
    this.write({ record: 'end', outcome });
    this.isClosed = true;
    if (this.#file) {
      // The log often lies in the folder where the agent works, and agents tidy up.
      const { path, descriptor } = this.#file;
      const { nlink, size } = fstatSync(descriptor);
      if (nlink === 0) this.failure = `the log ${path} was deleted during the run`;
      else if (size !== this.#bytesWritten) {
        this.failure ??= `the log ${path} was changed during the run`;
      }
      closeSync(descriptor);
    }
    return this.evidence();
  }

  /** Removes the log of a run that never began. */
  discard(): void {
    this.close('failed');
    if (this.#file) rmSync(this.#file.path, { force: true });
  }

  /** A full disk must not break the run. An audit of the file will find the hole in the sequence. */
  #append({ path, descriptor }: { path: string; descriptor: number }, text: string): void {
    try {
      appendFileSync(descriptor, text);
      this.#bytesWritten += Buffer.byteLength(text);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      this.failure ??= `the log ${path} could not be written (${code})`;
    }
  }
}

/** What an audit of a recording gives when nothing is assumed. */
export function settle(evidence: RunEvidence, prices: PriceList): Run {
  return settleRun(evidence, new Set(), prices);
}

function create(path: string): number {
  try {
    return openSync(path, 'ax');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new InputError(
      code === 'EEXIST'
        ? `${path} exists, and a log is never overwritten`
        : `cannot write ${path}: ${whyUnwritable(code)}`,
    );
  }
}

/** Puts a provider's reply into the log's form. extractors/attempt-log/scan.ts reads it back. */
export function toLoggedReply({ id, model, status, parts, tools, characters }: Reply): LoggedReply {
  return {
    id,
    model,
    // A reply that broke off could still have grown on either side, if it used the provider's tools.
    usage_status: status === 'output_open' ? 'open' : status,
    usage: parts.map((part) => toLoggedUsage(part, model)),
    tools: tools?.slice(),
    characters: status === 'final' ? undefined : characters,
  };
}

function toLoggedUsage(part: UsagePart, replyModel: string | undefined): LoggedUsage {
  const { counts, convention = INCLUSIVE, cacheWrite1hTokens: oneHour } = part;
  const isLifetimeUnknown = oneHour === undefined && !!counts.cache_write_input_tokens;
  // Where cache writes have lifetimes, the log leaves out a zero, and has null for "not stated".
  const lifetime = isLifetimeUnknown ? null : oneHour || undefined;
  return {
    model: part.model === replyModel ? undefined : part.model,
    ...mapCounts((field) => (Number.isNaN(counts[field]) ? INVALID_COUNT : counts[field])),
    input_includes_cache: convention.inputIncludesCache,
    output_includes_reasoning: convention.outputIncludesReasoning,
    cache_write_1h_tokens: convention.inputIncludesCache ? oneHour : lifetime,
    web_searches: part.webSearches,
    file_searches: part.fileSearches,
    audio_input_tokens: part.audioInputTokens,
    tier: part.tier,
    region: part.region,
    early_refusal: part.earlyRefusal,
    requests: part.requests,
    cost: part.reportedCost,
  };
}

/**
 * The version to write on a record: the oldest whose readers understand it. A reader of version 1
 * ignores keys that it does not know, which is harmless unless they change what was billed.
 */
function versionOf(event: LogEvent): 1 | 2 {
  if (event.record !== 'attempt_end') return 1;
  const changesPrice = (usage: LoggedUsage): boolean =>
    usage.cache_write_1h_tokens === null ||
    Boolean(usage.region || usage.early_refusal || usage.file_searches || usage.audio_input_tokens);
  return event.content_filter || event.reply?.usage.some(changesPrice) ? 2 : 1;
}
