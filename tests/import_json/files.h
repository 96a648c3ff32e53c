/* JSON for tests, written with ' for " so that it can be read. */
#pragma once

#include "tests/support/scope.h"

static inline struct bytes json_file(const char *text)
{
    struct buffer *out = scope_buffer();
    for (; *text != 0; text++)
        buffer_append_byte(out, *text == '\'' ? '"' : (uint8_t)*text);
    return buffer_bytes(out);
}

/* Every phase, container member and kind of fault. */
#define VARIED_JSON                                                                                \
    "\xef\xbb\xbf{'schemaVersion':1,'traceEvents':[\n"                                             \
    "{'ph':'M','name':'thread_name','pid':1,'tid':2,'args':{'name':'w\\u00e9\\ud83d\\ude00'}},\n"  \
    "{'ph':'X','name':'a','cat':'c,d','pid':1,'tid':2,'ts':-1.5,'dur':10,'tts':1,'tdur':2},\n"     \
    "{'ph':'B','name':'b','pid':1,'tid':2,'ts':2,'args':{'n':[1,NaN,{'k':null}],'s':'\\\\'}},\n"   \
    "{'ph':'s','name':'f','id':'0x1','pid':1,'tid':2,'ts':3},{'ph':'i','name':'broken,'ts':1},\n"  \
    "{'ph':'E','pid':1,'tid':2,'ts':20},{'ph':'f','name':'f','id':1,'pid':'p','tid':'t','ts':4},"  \
    "{'ph':'X','pid':'p','tid':'t','ts':5,'dur':1,'bind_id':7,'flow_out':true,'cname':'x'},\n"     \
    "{'ph':'b','name':'g','id2':{'local':1},'scope':'s','ts':1},{'ph':'S','id':'x','ts':2},\n"     \
    "{'ph':'N','name':'o','id':1,'ts':1},{'ph':'O','id':1,'ts':2},{'ph':'D','id':1,'ts':3},\n"     \
    "{'ph':'C','name':'c','pid':1,'ts':1,'args':{'v':1.5}},{'ph':'i','s':'g','ts':'bad'},\n"       \
    "{'ph':'T','name':'Running','pid':1,'tid':2,'ts':1,'dur':2,'args':{'cpu':1}},\n"               \
    "{'ph':'P','id':1,'pid':1,'tid':2,'ts':1,'args':{'data':{'startTime':1,'timeDeltas':[1],"      \
    "'cpuProfile':{'nodes':[{'id':1,'callFrame':{'functionName':'f'}}],'samples':[1]}}}}],\n"      \
    "'samples':[{'tid':2,'ts':4,'sf':2}],'stackFrames':{'1':{'name':'r'},'2':{'parent':1}},\n"     \
    "'systemTraceEvents':'# tracer: nop\\n t-2 [001] .... 0.000007: tracing_mark_write: "          \
    "B|1|\\u00e9\\n','baseTimeNanoseconds':1700000000000000000}\n"

/* One thread uses the shared tables, and the other has its own. */
#define FIREFOX_JSON                                                                               \
    "{'meta':{'startTime':1700000000000,'categories':[{'name':'DOM'}]},'shared':{"                 \
    "'stringArray':['main','paint','tick'],'funcTable':{'name':[0,1]},'frameTable':{'func':[1,0]}" \
    ","                                                                                            \
    "'stackTable':{'frame':[1,0],'prefix':[null,0]}},'threads':[{'name':'ui','pid':'1','tid':2,"   \
    "'samples':{'stack':[1,null,0],'timeDeltas':[1,1,1]},'markers':{'name':[2,1,2,2],"             \
    "'phase':[0,1,2,3],'startTime':[0.5,1,3,null],'endTime':[null,2.5,null,4],"                    \
    "'category':[0,0,0,0],'data':[{'a':[1]},null,null,null]}},{'pid':'1','tid':3,"                 \
    "'stringArray':['own'],'funcTable':{'name':[0]},'frameTable':{'func':[0]},"                    \
    "'stackTable':{'frame':[0],'prefix':[null]},'samples':{'stack':[0],'time':[4]}}]}"
