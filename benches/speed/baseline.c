/* The minimum work of a scan that finds no change: lists the transcripts and calls stat on each, on one thread.
 *
 * usage: baseline DIRECTORY [NAME]
 *
 * With NAME, each entry of DIRECTORY is a session directory that contains the transcript NAME. Without it, every file
 * below DIRECTORY is a transcript. It is written in C so that it links only libc. */

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static void exit_with_error(const char *path) {
    perror(path);
    exit(EXIT_FAILURE);
}

static long long sum_sizes(const char *directory, const char *name) {
    DIR *stream = opendir(directory);
    if (!stream) exit_with_error(directory);
    long long byte_count = 0;
    for (struct dirent *entry; (entry = readdir(stream));) {
        if (entry->d_name[0] == '.') continue;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s%s%s", directory, entry->d_name, name ? "/" : "", name ? name : "");
        struct stat status;
        if (!name && entry->d_type == DT_DIR) {
            byte_count += sum_sizes(path, NULL);
        } else if (stat(path, &status) == 0) {
            byte_count += status.st_size;
        } else {
            exit_with_error(path);
        }
    }
    closedir(stream);
    return byte_count;
}

int main(int argc, char **argv) {
    if (argc < 2) return EXIT_FAILURE;
    printf("%lld\n", sum_sizes(argv[1], argv[2]));
}
