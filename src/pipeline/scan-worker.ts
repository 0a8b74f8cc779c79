import { serveJobs } from '../input/threads.js';
import { scanFile } from './scan-file.js';

await serveJobs(scanFile);
