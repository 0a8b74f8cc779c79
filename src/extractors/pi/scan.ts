/** Follows a session file's tree of entries, or a stream's events. Each header begins another part. */
import { basename } from 'node:path';
import { isObjectAt } from '../../input/fields.js';
import { CorruptFileError } from '../../input/limits.js';
import type { Database } from '../../input/sqlite.js';
import { scannedInParts } from '../parts.js';
import { digest, uuidsIn } from '../runs.js';
import { Conversation, routeOf, type Route } from './conversation.js';
import { isPiRecord, line, statusIn, wasBilledAnyway } from './records.js';
import type { Line, Message, PiPart, SideEntry } from './records.js';

export const scanning = scannedInParts<PiPart, Line>({
  readerOf: (record) => (isPiRecord(record) ? SessionReader : undefined),
  otherwise: () => SessionReader,
});

class SessionReader extends Conversation {
  /** A fork starts with copies of its source's entries, which keep their older times. */
  #forkedAt = -Infinity;
  /** The model in use at each entry, by the entry's id. */
  readonly #routes = new Map<string, Route>();
  /** How many turns and compactions a stream has started and not ended. */
  #open = 0;
  /** A part with no header is named after its last record. */
  #lastName = '';

  override endsBefore({ type }: Line): boolean {
    return type === 'session';
  }

  override start(first: Line): void {
    const header = first.type === 'session' ? first : undefined;
    const id = header?.id ?? uuidsIn(basename(this.file))[0];
    const part = this.begin(undefined, id ?? '', header?.timestamp);
    part.project = header?.cwd;
    part.isOpenClaw = /[/\\]\.openclaw[/\\]/.test(this.file);
    if (header?.parentSession) this.#forkedAt = header.timestamp ?? -Infinity;
    if (!header) this.lose('header_absent', { thread: undefined });
  }

  override read(record: Line): void {
    const { type, timestamp } = record;
    if (type === undefined || type === 'session') return;
    // Every entry has a time, and no event has.
    const isEntry = timestamp !== undefined || type === 'message';
    this.part.form ??= isEntry ? 'log' : 'stream';
    if (isEntry) this.#readEntry(record, type, timestamp);
    else this.#readEvent(record, type);
  }

  override finish(): void {
    const { part } = this;
    part.outcome = this.outcome;
    part.sessionId ||= digest(this.#lastName);
    if (part.form === 'log') this.loseUnanswered();
    else if (this.#open !== 0 || !part.form) this.lose('stream_open');
  }

  #readEntry(entry: Line, type: string, time: number | undefined): void {
    const { id } = entry;
    if (id !== undefined && this.#routes.has(id)) return;
    const parent = entry.parentId.text;
    const inherited = parent === undefined ? this.route : this.#routes.get(parent);
    const isCopy = (time ?? Infinity) < this.#forkedAt;
    this.time = time;
    this.route = inherited ?? {};
    if (!inherited && !isCopy) this.lose('entry_absent');

    if (type === 'model_change') this.route = { model: entry.modelId, provider: entry.provider };
    else if (isCopy) {
      if (entry.message.role === 'assistant') this.route = routeOf(entry.message);
    } else if (type === 'message') this.#readMessage(entry.message);
    else if (type === 'compaction') this.#readCompaction(entry);
    else if (type === 'branch_summary') this.readSummary(entry, 'call', this.#mark(`${id}`));
    else if (type === 'usage') this.#readSideCall(entry);
    // pi has put usage into new kinds of entry several times.
    else if (isObjectAt(entry.usage) || isObjectAt(entry.message.usage))
      this.lose('unknown_record');
    if (id !== undefined) this.#routes.set(id, this.route);
  }

  /** Other events repeat a message's usage, before and after its `message_end`. */
  #readEvent(event: Line, type: string): void {
    // Only after this event has pi nothing more to do.
    this.part.canProve = type === 'agent_settled';
    if (type === 'message_end') {
      this.time = event.message.timestamp;
      if (!this.isRepeat(messageName(event.message))) this.#readMessage(event.message);
    } else if (type === 'turn_end') {
      if (!this.isRepeat(messageName(event.message))) this.lose('reply_absent');
    } else if (type === 'agent_start' || type.endsWith('compaction_start')) this.#open++;
    else if (type === 'agent_end') this.#open--;
    else if (type.endsWith('compaction_end')) {
      this.#open--;
      if (!isObjectAt(event.result)) this.lose('summary_lost', { purpose: 'compaction' });
      else if (!this.isRepeat(compactionName(event.result))) this.#readCompaction(event.result);
    } else if (type === 'summarization_retry_scheduled') {
      const { errorMessage } = event;
      const wasRefused = statusIn(errorMessage) && !wasBilledAnyway(errorMessage);
      if (!wasRefused) this.lose('summary_lost', { purpose: 'compaction' });
    } else if (type === 'entry_appended' && event.entry.type === 'usage') {
      this.time = event.entry.timestamp;
      if (!this.isRepeat(event.entry.id)) this.#readSideCall(event.entry);
    }
  }

  #readMessage(message: Message): void {
    this.part.isOpenClaw ||= message.provider === 'openclaw';
    this.#mark(message.timestamp ?? 0, message.role === 'assistant');
    if (!this.part.sessionId) this.#lastName = messageName(message);
    this.readMessage(message);
  }

  /** A compaction is the sum of one or two requests. */
  #readCompaction(summary: SideEntry): void {
    this.readSummary(summary, 'remainder', this.#mark(compactionName(summary), true));
  }

  /** A refresh of the prompt cache, or a call that an extension reported. */
  #readSideCall({ id, usage, model, provider }: SideEntry): void {
    const api = provider === 'anthropic' ? 'anthropic-messages' : undefined;
    this.addChecked(
      usage,
      { model, provider, api },
      { key: this.#mark(`${id}`), purpose: 'other' },
    );
  }

  /** Both forms must hold each reply and each compaction. */
  #mark<Key extends string | number>(key: Key, isInBothForms = false): Key {
    if (typeof key === 'string') this.#lastName = key;
    this.part.marks.push(key);
    if (isInBothForms) (this.part.replies ??= []).push(key);
    return key;
  }
}

/** A stream has no entry ids, so messages and compactions are known by what both forms say of them. */
function messageName({ role, timestamp, responseId, toolCallId }: Message): string {
  return `${role} ${timestamp} ${responseId ?? toolCallId}`;
}

function compactionName({ firstKeptEntryId, tokensBefore }: SideEntry): string {
  return `compaction ${firstKeptEntryId} ${tokensBefore}`;
}

/** From 2026.8, OpenClaw keeps each line of a session file as a row, and may compress it. */
export async function scanDatabase(
  database: Database,
  file: string,
): Promise<PiPart[] | undefined> {
  if (!database.has('transcript_events', 'session_id', 'seq', 'event_json')) return undefined;
  const { decompress } = await import('fzstd');
  const scanner = scanning.scanner(file);
  let at = 0;
  for (const row of database.rows('SELECT * FROM transcript_events ORDER BY session_id, seq')) {
    let entry: unknown;
    try {
      const text = row.event_json ?? Buffer.from(decompress(row.event_zstd as Uint8Array));
      entry = JSON.parse(String(text));
    } catch {
      throw new CorruptFileError('a row of transcript_events cannot be read');
    }
    scanner.read(line.from(entry), ++at);
  }
  return scanner.finish()?.map((part) => ({ ...part, isOpenClaw: true }));
}
