package sudocaller

import "io/fs"

func ownerOf(fs.FileInfo) (uid int) { return -1 }
