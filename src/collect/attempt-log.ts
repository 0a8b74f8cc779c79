import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import type { Outcome, RunEvidence } from '../accounting/evidence.js';
import { InputError } from '../errors.js';
import { evidenceOf } from '../extractors/attempt-log/evidence.js';
import { SCHEMA, VERSION, type Recorder } from '../extractors/attempt-log/format.js';
import { addRecord, newPiece, type Piece } from '../extractors/attempt-log/pieces.js';
import type { LogEvent, LogRecord } from '../extractors/attempt-log/schema.js';

/** The log of one run as it is being recorded, with or without a file. */
export class AttemptLog {
  readonly #run = randomUUID();
  readonly #piece: Piece;
  readonly #descriptor: number | undefined;
  #seq = 0;
  #attempts = 0;
  #isClosed = false;

  constructor(recorder: Recorder, file?: string) {
    this.#piece = newPiece(file ?? this.#run);
    this.#descriptor = file === undefined ? undefined : create(file);
    this.write({ record: 'start', recorder });
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  nextAttempt(): number {
    return ++this.#attempts;
  }

  /** Writes at once, so that a kill loses nothing. What comes after `close` is dropped. */
  write(event: LogEvent): void {
    if (this.#isClosed) return;
    const record: LogRecord = {
      schema: SCHEMA,
      version: VERSION,
      run: this.#run,
      seq: this.#seq++,
      time: new Date().toISOString(),
      ...event,
    };
    try {
      if (this.#descriptor !== undefined) {
        appendFileSync(this.#descriptor, `${JSON.stringify(record)}\n`);
      }
      addRecord(this.#piece, record, this.#seq);
    } catch {
      // A full disk must not break the run. The hole in the sequence becomes a gap.
    }
  }

  /** Freezes the log, and reads it as the auditor would. */
  close(outcome: Outcome): RunEvidence {
    this.write({ record: 'end', outcome });
    this.#isClosed = true;
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    return evidenceOf(this.#run, [this.#piece]);
  }
}

function create(file: string): number {
  try {
    return openSync(file, 'wx');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new InputError(
      code === 'EEXIST'
        ? `${file} exists, and a log is never overwritten`
        : `cannot write ${file}: ${code}`,
    );
  }
}
