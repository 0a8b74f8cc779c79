import { asObject, asString, asTime, isObject, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { outcomeOf, sightResult, statedUsage, type Sighting } from './sighting.js';

export interface FabricFacts {
  sightings: Sighting[];
  records: number;
  /** The file holds one journal or two-line record, and nothing else. */
  isLoneRecording: boolean;
  /** The last record leaves its journal or two-line record without the closing line. */
  awaitsLastLine: boolean;
}

const JOURNAL = 'nemo.fabric.run';
const TWO_LINE_RECORD = 'nemo.fabric.run_record';

export function isFabricRecord(record: JsonObject): boolean {
  const { schema } = record;
  return schema === JOURNAL || schema === TWO_LINE_RECORD || isResult(record) || isStub(record);
}

function isResult({ schema, runtime_id, invocation_id, status }: JsonObject): boolean {
  return (
    typeof invocation_id === 'string' &&
    typeof runtime_id === 'string' &&
    typeof status === 'string' &&
    schema == null
  );
}

/** What the command line prints when a run fails before it has a result. */
function isStub({ status, error }: JsonObject): boolean {
  return status === 'failed' && asObject(error).code === 'runtime_error';
}

/** A journal or two-line record, as far as it has been read. */
interface Recording {
  sighting: Sighting;
  nextSequence: number;
  closed: boolean;
}

export class FabricScanner implements Scanner<FabricFacts> {
  readonly #sightings: Sighting[] = [];
  readonly #recordings = new Map<string, Recording>();
  #current: Recording | undefined;
  #records = 0;

  read(record: JsonObject, line: number): void {
    if (!isFabricRecord(record)) return;
    this.#records++;
    this.#current = undefined;
    if (record.schema === JOURNAL) {
      const opens = record.kind === 'request_started';
      readJournalLine(this.#recording(record, line, opens), record, line);
    } else if (record.schema === TWO_LINE_RECORD) {
      readRecordLine(this.#recording(record, line, record.kind === 'start'), record, line);
    } else {
      this.#sightings.push(isResult(record) ? sightResult(record, line) : sightStub(record, line));
    }
  }

  finish(): FabricFacts {
    return {
      sightings: this.#sightings,
      records: this.#records,
      isLoneRecording: this.#sightings.length === 1 && this.#recordings.size === 1,
      awaitsLastLine: this.#current?.closed === false,
    };
  }

  /** An opening line begins anew even under a known id: joined files repeat whole journals. */
  #recording(record: JsonObject, line: number, opens: boolean): Recording {
    const recordingId = asString(record.recording_id);
    const key = recordingId ?? `${asString(record.runtime_id)}/${asString(record.invocation_id)}`;
    let recording = opens ? undefined : this.#recordings.get(key);
    if (!recording) {
      const startedAt = asTime(record.time);
      const sighting: Sighting = {
        stage: 'open',
        line,
        recordingId,
        outcome: 'unknown',
        startedAt,
      };
      recording = { sighting, nextSequence: 0, closed: false };
      this.#recordings.set(key, recording);
      this.#sightings.push(sighting);
    }
    this.#current = recording;
    return recording;
  }
}

function sightStub({ error }: JsonObject, line: number): Sighting {
  const recordingId = `failed-${digest(asString(asObject(error).message) ?? '')}`;
  return { stage: 'ended', line, recordingId, outcome: 'failed' };
}

function readJournalLine(recording: Recording, record: JsonObject, line: number): void {
  const { sighting } = recording;
  const inSequence = !recording.closed && record.sequence === recording.nextSequence++;
  if (!takeIds(sighting, record) || !inSequence) sighting.brokenAt ??= line;
  if (sighting.stage === 'open') sighting.line = line;

  const data = asObject(record.data);
  if (record.kind === 'request_started') takeNames(sighting, data);
  else if (record.kind === 'invocation_finished') takeEnd(sighting, data, record, line);
  else if (record.kind === 'summary') {
    recording.closed = true;
    takeSummary(sighting, data, line);
  }
}

function readRecordLine(recording: Recording, record: JsonObject, line: number): void {
  takeIds(recording.sighting, record);
  if (record.kind === 'start') takeNames(recording.sighting, record);
  else if (record.kind === 'end') {
    recording.closed = true;
    takeEnd(recording.sighting, record, record, line);
  }
}

/** False if the record names another run than the lines before it. */
function takeIds(sighting: Sighting, record: JsonObject): boolean {
  const runtimeId = asString(record.runtime_id);
  const invocationId = asString(record.invocation_id);
  sighting.runtimeId ??= runtimeId;
  sighting.invocationId ??= invocationId;
  return (
    (runtimeId === undefined || runtimeId === sighting.runtimeId) &&
    (invocationId === undefined || invocationId === sighting.invocationId)
  );
}

function takeNames(sighting: Sighting, data: JsonObject): void {
  sighting.agent = asString(data.agent_name);
  sighting.adapter = asString(data.harness);
}

function takeEnd(sighting: Sighting, data: JsonObject, { time }: JsonObject, line: number): void {
  if (sighting.stage === 'result') return;
  sighting.stage = 'finished';
  sighting.line = line;
  sighting.outcome = outcomeOf(data.status);
  sighting.endedAt = asTime(time);
  sighting.stated = statedUsage(data);
}

function takeSummary(sighting: Sighting, { result }: JsonObject, line: number): void {
  if (isObject(result)) {
    if (!takeIds(sighting, result)) sighting.brokenAt ??= line;
    const { runtimeId, invocationId } = sighting;
    Object.assign(sighting, sightResult(result, line), { runtimeId, invocationId });
  } else if (sighting.stage === 'open') {
    sighting.stage = 'ended';
    sighting.outcome = 'failed';
  }
}
