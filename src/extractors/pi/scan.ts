/** Splits a file at each header, and follows a session file's tree or a stream's events. */
import { basename } from 'node:path';
import type { Outcome } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { isObjectAt } from '../../input/fields.js';
import { CorruptFileError } from '../../input/limits.js';
import type { Database } from '../../input/sqlite.js';
import type { Scanner } from '../extractor.js';
import { uuidsIn } from '../runs.js';
import { Conversation, type Route, type Work } from './conversation.js';
import {
  line as lineFields,
  statusIn,
  wasBilledAnyway,
  type Line,
  type Message,
  type SideEntry,
} from './records.js';

/** A session file, or the output of one invocation. */
export interface Recording {
  /** Absent if the header is gone, and the file's name does not have it either. */
  id?: string;
  /** Absent if there is only a header, which is the same in both forms. */
  form?: 'log' | 'stream';
  startedAt?: number;
  cwd?: string;
  outcome: Outcome;
  records: number;
  work: Work[];
  gaps: Gap[];
  /** The stream ends in `agent_settled`, so pi had nothing more to do. */
  isSettled: boolean;
  isOpenClaw: boolean;
}

export class PiScanner implements Scanner<Recording[], Line> {
  readonly #recordings: Recording[] = [];
  #reader: RecordingReader | undefined;

  constructor(readonly file: string) {}

  read(record: Line, line: number): void {
    const isHeader = record.type === 'session';
    if (isHeader || !this.#reader) {
      this.#reader?.finish();
      this.#reader = new RecordingReader(this.file, line, isHeader ? record : undefined);
      this.#recordings.push(this.#reader.recording);
    }
    if (!isHeader) this.#reader.read(record, line);
  }

  finish(): Recording[] {
    this.#reader?.finish();
    return this.#recordings;
  }
}

/** From 2026.8, OpenClaw keeps each line of a session file as a row, and may compress it. */
export async function scanDatabase(
  database: Database,
  file: string,
): Promise<Recording[] | undefined> {
  const columns = database.columnsOf('transcript_events');
  if (!['session_id', 'seq', 'event_json'].every((it) => columns.has(it))) return undefined;
  const { decompress } = await import('fzstd');
  const scanner = new PiScanner(file);
  let at = 0;
  for (const row of database.rows('SELECT * FROM transcript_events ORDER BY session_id, seq')) {
    let entry: unknown;
    try {
      entry = JSON.parse(
        String(row.event_json ?? Buffer.from(decompress(row.event_zstd as Uint8Array))),
      );
    } catch {
      throw new CorruptFileError('a row of transcript_events cannot be read');
    }
    scanner.read(lineFields.from(entry), ++at);
  }
  return scanner.finish().map((recording) => ({ ...recording, isOpenClaw: true }));
}

class RecordingReader {
  readonly recording: Recording;
  readonly #main: Conversation;
  /** A fork starts with copies of its source's entries, which keep their older times. */
  readonly #forkedAt: number;
  /** The model in use at each entry, by the entry's id. */
  readonly #routes = new Map<string, Route>();
  readonly #keys = new Set<string>();
  /** How many turns and compactions a stream has started and not ended. */
  #open = 0;

  constructor(file: string, line: number, header: Line | undefined) {
    this.#main = new Conversation(file);
    this.#main.line = line;
    this.#forkedAt = (header?.parentSession && header.timestamp) || -Infinity;
    this.recording = {
      id: header?.id ?? uuidsIn(basename(file))[0],
      startedAt: header?.timestamp,
      cwd: header?.cwd,
      outcome: 'unknown',
      records: 0,
      work: [],
      gaps: header ? [] : [{ ...this.#main.gap('header_absent'), thread: undefined }],
      isSettled: false,
      isOpenClaw: /[/\\]\.openclaw[/\\]/.test(file),
    };
  }

  read(record: Line, line: number): void {
    const { type, timestamp } = record;
    if (type === undefined) return;
    this.recording.records++;
    this.#main.line = line;
    // Every entry has a time, and no event has.
    const isEntry = timestamp !== undefined || type === 'message';
    this.recording.form ??= isEntry ? 'log' : 'stream';
    if (isEntry) this.#readEntry(record, type, timestamp);
    else this.#readEvent(record, type);
  }

  finish(): void {
    const { recording } = this;
    recording.outcome = this.#main.outcome;
    if (recording.form === 'log') recording.gaps.push(...this.#main.unanswered());
    else if (this.#open !== 0 || !recording.form)
      recording.gaps.push(this.#main.gap('stream_open'));
  }

  #readEntry(entry: Line, type: string, time: number | undefined): void {
    const main = this.#main;
    const { id } = entry;
    if (id !== undefined && this.#routes.has(id)) return;
    const parent = entry.parentId.text;
    const inherited = parent === undefined ? main.route : this.#routes.get(parent);
    const isCopy = (time ?? Infinity) < this.#forkedAt;
    main.time = time;
    main.route = inherited ?? {};
    if (!inherited && !isCopy) this.recording.gaps.push(main.gap('entry_absent'));

    if (type === 'model_change') main.route = { model: entry.modelId, provider: entry.provider };
    else if (isCopy) {
      const { role, responseModel, model, provider, api } = entry.message;
      if (role === 'assistant') main.route = { model: responseModel ?? model, provider, api };
    } else if (type === 'message') this.#readMessage(entry.message);
    else if (type === 'compaction') this.#readCompaction(entry);
    else if (type === 'branch_summary')
      main.readSummary(entry, 'call', this.#start(`${id}`, false));
    else if (type === 'usage') main.readSideCall(entry, this.#start(`${id}`, false));
    if (id !== undefined) this.#routes.set(id, main.route);
  }

  /** Other events repeat a message's usage, before and after its `message_end`. */
  #readEvent(event: Line, type: string): void {
    const main = this.#main;
    const { recording } = this;
    recording.isSettled = type === 'agent_settled';
    if (type === 'message_end') {
      main.time = event.message.timestamp;
      this.#readMessage(event.message);
    } else if (type === 'agent_start' || type.endsWith('compaction_start')) this.#open++;
    else if (type === 'agent_end') this.#open--;
    else if (type.endsWith('compaction_end')) {
      this.#open--;
      if (isObjectAt(event.result)) this.#readCompaction(event.result);
      else this.#loseSummary();
    } else if (type === 'summarization_retry_scheduled') {
      const { errorMessage } = event;
      if (!statusIn(errorMessage) || wasBilledAnyway(errorMessage)) this.#loseSummary();
    } else if (type === 'entry_appended' && event.entry.type === 'usage') {
      main.time = event.entry.timestamp;
      main.readSideCall(event.entry, this.#start(`${event.entry.id}`, false));
    }
  }

  #readMessage(message: Message): void {
    const { role, timestamp } = message;
    const key = `${role} ${timestamp} ${message.responseId ?? message.toolCallId}`;
    this.recording.isOpenClaw ||= message.provider === 'openclaw';
    this.#main.readMessage(message, this.#start(key, role === 'assistant'));
  }

  #readCompaction(summary: SideEntry): void {
    const key = `compaction ${summary.firstKeptEntryId} ${summary.tokensBefore}`;
    this.#main.readSummary(summary, 'remainder', this.#start(key, true));
  }

  #loseSummary(): void {
    this.recording.gaps.push({ ...this.#main.gap('summary_lost'), purpose: 'compaction' });
  }

  /** Two records of one recording are never the same work, even if they look alike. */
  #start(name: string, isInBothForms: boolean): Work {
    const key = this.#keys.has(name) ? `${name} ${this.#keys.size}` : name;
    this.#keys.add(key);
    const work = { key, isInBothForms, entries: [], gaps: [], cost: 0 };
    this.recording.work.push(work);
    return work;
  }
}
