import { defineGaps, type Gap } from '../accounting/gaps.js';
import { losses } from '../accounting/losses.js';

/** The gaps that any file can have, whatever its format. */
export const fileGaps = defineGaps({
  empty_file: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    title: 'A file is empty',
    summary: 'A file is empty: its run may have died before it wrote anything.',
    remedy: 'Run it again, or leave the file out with --exclude.',
  },
  unrecognised_file: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    title: 'A file is in no known format',
    summary: 'A file is in no format that fabric-usage reads.',
    remedy: 'If it is not a trace, leave it out with --exclude.',
  },
  no_run_in_file: losses.reword('records_missing', {
    detail: 'A file is in a known format, but holds too little to make a run.',
    remedy: 'Add the rest of its run, or leave the file out with --exclude.',
  }),
  only_an_error: losses.reword('run_without_usage', {
    detail: 'A file holds only an error: its run may have failed before it wrote its usage.',
    remedy: 'Run it again, or leave the file out with --exclude.',
  }),
  not_read: losses.reword('related_file_missing', {
    detail: "A file with a trace's name could not be opened.",
    remedy: 'Restore the file or its permissions, or leave it out with --exclude.',
    hides: 'anything',
  }),
  log_absent: losses.reword('related_file_missing', {
    detail: "A database's latest rows are in a -wal file that is absent or cut short.",
    remedy: 'Copy the database again, with its -wal file.',
  }),
  torn_line: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'request',
    title: 'A record is damaged',
    summary: 'A record is cut short or is not valid JSON in UTF-8, and may have held usage.',
    remedy: 'Audit an intact copy of the file.',
  },
  torn_last_line: {
    reason: 'unfinished_work',
    kind: 'loss',
    hides: 'anything',
    title: 'A file ends in mid-record',
    summary: 'A file ends in the middle of a record: it was cut, or is still being written.',
    remedy: 'Audit again when the run has ended, or audit a whole copy.',
  },
  stray_text: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    title: 'A log has a line of plain text',
    summary: 'A log has a line of plain text where a record should be.',
    remedy: 'Audit the file as the harness wrote it.',
  },
  corrupt_file: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    title: 'A file is corrupt',
    summary: 'An archive or database is cut short or corrupt.',
    remedy: 'Audit an intact copy of the file.',
  },
  input_limit: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    title: 'A file is past a limit',
    summary: 'A file is past a limit on size or nesting, so the rest of it was not read.',
    remedy: 'Decompress it, save it with one record to a line, or leave it out with --exclude.',
  },
});

/** A `judgeDamage` for captured output, in which stderr can lie between the records. */
export function ignoreStrayText(damage: Gap): Gap | undefined {
  return damage.code === 'stray_text' ? undefined : damage;
}
