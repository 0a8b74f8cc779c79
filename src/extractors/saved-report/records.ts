/** The fields by which a report is recognised. `link.ts` checks the rest against its schema. */
import { fields, kind, number, unread, whole, type Read } from '../../input/fields.js';

export const report = fields({ schema_version: number, totals: unread, gaps: whole, runs: kind });

export type Report = Read<typeof report>;
