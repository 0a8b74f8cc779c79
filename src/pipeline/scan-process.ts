import { answerParent } from '../input/address-space.js';
import { scanHere } from './scan-paths.js';

answerParent(scanHere);
