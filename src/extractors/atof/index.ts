import type { Extractor } from '../extractor.js';
import { EventScanner, isEvent, type Event } from './events.js';
import { atofGaps } from './gaps.js';
import { linkEvents } from './link.js';

/** NeMo Relay's event log. */
export const atof: Extractor<Event[]> = {
  name: 'atof',
  gaps: atofGaps,
  recognises: isEvent,
  scanner: (path) => new EventScanner(path),
  link: (files) => linkEvents(files, 'atof'),
};
