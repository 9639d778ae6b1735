/** Faults that Weir mends by itself, on one real cluster. */
import './healing/topics.ts';
import './healing/disks.ts';
import './healing/changes.ts';
import './healing/sources.ts';
