/** What an operator with servers of its own does: check them, back them up, and recover. */
import './own-servers/doctor.ts';
import './own-servers/backup.ts';
