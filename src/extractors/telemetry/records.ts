/** What the records of both harnesses have in common. */
import { readCount, type Count } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap, GapName, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { asString } from '../../json.js';
import type { Attributes } from '../otlp/records.js';
import { telemetryGaps } from './gaps.js';

/** An event, a span or a metric point. */
export interface Signal extends Place {
  /** Equal only in copies of this record: an exporter sends a batch again after an error. */
  key: string;
  /** Milliseconds since the epoch. */
  time: number | undefined;
}

/** What one file, or all of them, hold of a Claude Code session or a Codex thread. */
export interface Session<Kind extends Signal = Signal> {
  id: string;
  /** Who ran it. This is personal, and goes nowhere but into the label `user`. */
  user: string | undefined;
  signals: Kind[];
}

/** A run, with the sessions that it was made from. */
export interface Draft extends Pick<RunEvidence, 'entries' | 'gaps' | 'harnessEstimates'> {
  sessions: [Session, ...Session[]];
  supplement: NonNullable<RunEvidence['supplement']>;
}

/** The id of the session whose records name none. */
export const UNNAMED = '';

/** A login if there is one, or else the installation. */
const USER_NAMES = ['user.email', 'user.account_uuid', 'user.account_id', 'user.id'];

export function userIn(attributes: Attributes): string | undefined {
  return asString(attributes.first(USER_NAMES));
}

export function textAt(attributes: Attributes, key: string): string | undefined {
  return asString(attributes.get(key));
}

/** Codex writes its numbers as strings, and so did Claude Code in older versions. */
export function countAt(attributes: Attributes, key: string): Count {
  return countIn(attributes.get(key));
}

export function countIn(value: unknown): Count {
  return readCount(typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value);
}

export type Origin = Pick<Entry, 'file' | 'line' | 'time' | 'thread' | 'subagent' | 'purpose'>;

/** A gap at one moment of one thread. */
export function gapAt(
  name: GapName<typeof telemetryGaps>,
  origin: Origin,
  clues?: Gap['clues'],
): Gap {
  const { time, thread, subagent, purpose } = origin;
  const interval = instant(time);
  return telemetryGaps.at(name, origin, { thread, subagent, purpose, interval, clues });
}
