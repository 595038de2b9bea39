from .contents import BackupHeader as BackupHeader
from .restoring import restore_backup as restore_backup
from .verifying import verify_backup as verify_backup
from .writing import BackupPlan as BackupPlan, write_backup as write_backup
