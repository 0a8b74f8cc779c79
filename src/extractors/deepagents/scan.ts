import type { Scanner } from '../extractor.js';
import { formOf, type Line, type Value } from './records.js';
import { GraphReader, type Conversation } from './scan-graph.js';
import { EventReader, readRow, type Span } from './scan-trace.js';

export interface Facts {
  /** From v2 events and LangSmith rows, which can prove a total. */
  spans: Span[];
  /** From graph state, streams, checkpoints and v3 events, which cannot. */
  conversations: Conversation[];
}

export function scanner(path: string): Scanner<Facts, Line, readonly Value[]> {
  const events = new EventReader(path);
  const rows: Span[] = [];
  const graph = new GraphReader(path);
  return {
    read(record, line) {
      const form = formOf(record);
      if (form === 'event') events.read(record, line);
      else if (form === 'row') rows.push(readRow(record, path, line));
      else graph.read(form, record, line);
    },
    readList: (list, line) => graph.readList(list, line),
    finish: () => ({ spans: events.finish().concat(rows), conversations: graph.conversations }),
  };
}
