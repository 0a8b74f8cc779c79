import { serveJobs } from '../input/threads.js';
import { scanFile } from './scan-file.js';

void serveJobs(scanFile);
