/* Chrome JSON, through its importer and out again. */
#include "tests/fuzz/bench.h"
#include "tests/import_json/files.h"

void fuzz_seeds(void (*add)(struct bytes seed))
{
    add(json_file(VARIED_JSON));
    add(json_file(FIREFOX_JSON));
    add(json_file("{'ph':'B','ts':1,'pid':1,'tid':0}\n{'ph':'X','ts':1,'dur':2e0,'pid':1,'tid':0}\n"
                  "{'ph':'i','ts':2,'s':'p'}\n{'ph':'E','ts':2,'pid':1,'tid':0}\n"));
    add(json_file("[{'ph':'M','name':'process_labels','args':{'labels':'a,b'}},"
                  "{'ph':'M','name':'thread_sort_index','args':{'sort_index':-1}},"
                  "{'ph':'b','id':1,'ts':1},{'ph':'n','id':1,'ts':1},{'ph':'e','id':1,'ts':2},"
                  "{'ph':'t','id':1,'ts':1},{'ph':'M','name':'other'},{'ph':"));
}

void fuzz_one(struct bytes input)
{
    bench_upload(input);
}
