/** Days, weeks and months in a time zone, and the dates that users write. */
import { getOrCreate } from '../collections.js';
import { InputError } from '../errors.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
/** Every zone's offset, and every moment at which one changes, is a multiple of this. */
const QUARTER_HOUR = HOUR / 4;
const YEAR_10000 = Date.UTC(10_000, 0);
const AGE = /^(\d{1,4})([hdw])$/;
const UNITS: Record<string, number> = { h: HOUR, d: DAY, w: 7 * DAY };
const MOMENT =
  /^(\d{4}-\d\d)(?:-(\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?)?$/;

export const PERIODS = ['day', 'week', 'month'] as const;
export type Period = (typeof PERIODS)[number];

export class Calendar {
  /** Absent for UTC. */
  readonly zone: string | undefined;
  readonly #clock: Intl.DateTimeFormat | undefined;
  readonly #offsets = new Map<number, number>();
  readonly #dates = new Map<number, string>();

  /** Takes an IANA name or `local`. UTC does without `Intl`, which takes 20 ms to load. */
  constructor(zone = 'UTC') {
    if (zone.toUpperCase() === 'UTC') return;
    try {
      const timeZone = zone === 'local' ? undefined : zone;
      this.#clock = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    } catch {
      throw new InputError(`--tz takes a zone like Europe/Paris, or local; not "${zone}"`);
    }
    const name = zone === 'local' ? this.#clock.resolvedOptions().timeZone : zone;
    this.zone = name === 'UTC' ? undefined : name;
  }

  /** Such as `2026-04-30`, or `2026-04` for a month. A week is named by its Monday. */
  periodOf(time: number, period: Period): string {
    let day = Math.floor((time + this.#offsetAt(time)) / DAY);
    // Day 0, the first of January 1970, was three days after a Monday.
    if (period === 'week') day -= (day + 3) % 7;
    const date = getOrCreate(this.#dates, day, () =>
      new Date(day * DAY).toISOString().slice(0, 10),
    );
    return period === 'month' ? date.slice(0, 7) : date;
  }

  /** Such as `2026-04-30 14:05:09`, as the zone's clocks showed it. */
  clockAt(time: number): string {
    return new Date(time + this.#offsetAt(time)).toISOString().slice(0, 19).replace('T', ' ');
  }

  /** The time that a month, a date, a moment or an age such as `7d` covers. `end` is just past it. */
  spanOf(text: string, option: string): { start: number; end: number } {
    const [, age, unit = ''] = AGE.exec(text) ?? [];
    if (age !== undefined) {
      const start = Math.max(0, Date.now() - Number(age) * (UNITS[unit] ?? 0));
      return { start, end: start + 1 };
    }
    const [, month, day, time, offset] = MOMENT.exec(text) ?? [];
    const date = `${month}-${day ?? '01'}`;
    const wall = Date.parse(`${date}T${time ?? '00:00'}${offset ?? 'Z'}`);
    // Date.parse rolls 30 February over into March.
    if (Number.isNaN(wall) || !new Date(date).toISOString().startsWith(date)) {
      throw new InputError(
        `${option} takes a date like 2027-01-31, a month like 2027-01, an ISO 8601 time or an age like 7d, not "${text}"`,
      );
    }
    const start = offset === undefined ? this.#firstTimeAt(wall) : wall;
    if (time !== undefined) return { start, end: start + 1 };
    const first = new Date(wall);
    const next = day === undefined ? first.setUTCMonth(first.getUTCMonth() + 1) : wall + DAY;
    return { start, end: this.#firstTimeAt(next) };
  }

  /** When the zone's clocks first showed this reading or a later one: summer time skips some. */
  #firstTimeAt(wall: number): number {
    const candidates = [wall - DAY, wall + DAY].map((near) => wall - this.#offsetAt(near));
    return Math.min(...candidates.filter((time) => time + this.#offsetAt(time) >= wall));
  }

  #offsetAt(time: number): number {
    const clock = this.#clock;
    if (!clock) return 0;
    return getOrCreate(this.#offsets, Math.floor(time / QUARTER_HOUR), () => {
      // Such as "4/30/2026, GMT+05:30".
      const [, sign, hours = 0, minutes = 0] =
        /GMT([+-])(\d+):(\d+)/.exec(clock.format(time)) ?? [];
      return (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * 60_000);
    });
  }
}

/** False also for a time that no clock shows, which a damaged trace can hold. */
export function isPlausibleTime(time: number | undefined): time is number {
  return time !== undefined && time >= 0 && time < YEAR_10000;
}

export function isoTime(time: number | undefined): string | undefined {
  return isPlausibleTime(time) ? new Date(time).toISOString() : undefined;
}
