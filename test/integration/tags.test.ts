/** The tag loader's jobs, with a gateway and real servers but no matcher. */
import './tags/sets.ts';
import './tags/cells.ts';
import './tags/uploads.ts';
import './tags/faults.ts';
import './tags/sweeping.ts';
